import { randomBytes } from "node:crypto";
import { measureUntilShown } from "../browser_timings.mjs";
import { selectSize } from "../options.mjs";
import { formatNumber } from "../report.mjs";
import { timeCall } from "../timing.mjs";
import { createMedianCell, createPageCell, printInterfaceRow } from "./table.mjs";

/**
 * Runs in the page, as handing megabytes to the browser is slow.
 * @param {HTMLInputElement} input @param {[string, number]} file
 */
function attachFile(input, [name, bytes]) {
  const chosen = new DataTransfer();
  const unique = crypto.getRandomValues(new Uint8Array(16));
  chosen.items.add(new File([unique, new Uint8Array(bytes - unique.length)], name));
  input.files = chosen.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

/** A note with one attachment. @param {Buffer} content */
async function encodeNoteForm(content) {
  const fields = new FormData();
  fields.set("interrupt", "false");
  fields.set("attachments", new Blob([new Uint8Array(content)]), "data.bin");
  const encoded = new Response(fields);
  const headers = { "content-type": encoded.headers.get("content-type") };
  return { headers, body: Buffer.from(await encoded.arrayBuffer()) };
}

/** Every file is new, because the store keeps equal ones once. @param {import("./fixture.mjs").Fixture} fixture */
export async function measureUploads({ project }) {
  for (const bytes of [1000, selectSize(10_000_000, 100_000)]) {
    const task = await project.addTask("Uploads");
    const run = await task.claim();
    const isStored = new RegExp(`"size_bytes":${bytes}\\b`);
    /** @param {() => Promise<string>} address */
    const put = (address) =>
      createMedianCell(() => {
        const content = randomBytes(bytes);
        return timeCall(async () => project.agent.send("PUT", await address(), content), isStored);
      });
    await printInterfaceRow(`upload of ${formatNumber(bytes / 1000)} KB (MCP: get_file_url, then PUT)`, {
      page: createPageCell(project, task.page, async (page, n) => {
        const name = `chosen-${n}.bin`;
        await page
          .locator(".tw-composer input[type=file]")
          .evaluate(attachFile, /** @type {[string, number]} */ ([name, bytes]));
        return measureUntilShown(page, [".tw-comment", name], () =>
          page.getByRole("button", { name: "Add note" }).click(),
        );
      }),
      backend: createMedianCell(async () => {
        const { body, headers } = await encodeNoteForm(randomBytes(bytes));
        return timeCall(() => project.backend.send("POST", `${task.api}/comments`, body, headers), isStored);
      }),
      agent: put(async () => run.file("data.bin")),
      mcp: put(async () => (await project.callOverMcp("get_file_url", { run_id: run.id, path: "data.bin" })).url),
    });
  }
}
