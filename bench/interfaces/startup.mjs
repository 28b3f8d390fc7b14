import { createScreen, HYDRATED, measureColdLoad } from "../browser_timings.mjs";
import { selectSize } from "../options.mjs";
import { printInterfaceRow } from "./table.mjs";

/** Chrome DevTools' preset, in milliseconds and bytes a second. `--quick` allows for a debug build's wasm. */
const FAST_4G = {
  offline: false,
  latency: 165,
  downloadThroughput: selectSize(1_012_500, 20_000_000),
  uploadThroughput: 168_750,
};

/** @param {import("../browser.mjs").Page} page */
async function throttle(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable");
  await devtools.send("Network.emulateNetworkConditions", FAST_4G);
  await devtools.send("Emulation.setCPUThrottlingRate", { rate: 4 });
}

/** @param {import("./fixture.mjs").Fixture} fixture */
export async function measureStartup({ project, task }) {
  const screen = createScreen(project, task.page, ["h1", "Subject"]);
  for (const [where, prepare] of Object.entries({ "on loopback": undefined, "on Fast 4G, CPU slowed 4×": throttle })) {
    for (const [until, shown] of Object.entries({ "text shown": screen.shown, "page live": HYDRATED })) {
      await printInterfaceRow(`cold task page ${where}: ${until}`, {
        page: () => measureColdLoad({ ...screen, shown }, { count: selectSize(3, 1), prepare }),
      });
    }
  }
}
