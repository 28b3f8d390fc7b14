// The tests that run on the release binary too, whose wasm goes through steps that a debug build skips.
import { defineConfig } from "@playwright/test";
import config from "./playwright.config";

export default defineConfig(config, {
  testIgnore: [],
  testMatch: ["element", "journey", "lazy-chunks", "settings", "wasm-size"].map((name) => `${name}.spec.ts`),
});
