import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

/**
 * The resident memory, now and at its peak, of the process that listens at `origin`.
 * @param {{ origin: string }} site
 */
export function readMemoryMiB({ origin }) {
  if (process.platform !== "linux") throw new Error("memory is measured on Linux only");
  const listener = execFileSync("ss", ["-ltnpH", `sport = :${new URL(origin).port || 80}`], { encoding: "utf8" });
  const pid = listener.match(/pid=(\d+)/)?.[1];
  if (!pid) throw new Error(`no process of ours listens at ${origin}`);
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const [now, peak] = [/VmRSS:\s*(\d+)/, /VmHWM:\s*(\d+)/].map((field) => Number(status.match(field)?.[1]) / 1024);
  return { now, peak };
}
