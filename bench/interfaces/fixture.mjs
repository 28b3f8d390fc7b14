// A small and a large project, alike but for their sizes.
import { selectSize } from "../options.mjs";
import { createProject, QUESTION } from "../project.mjs";
import { runInParallel } from "../timing.mjs";
import { generateCsv, generateMarkdown, generateWords, getRandomInt } from "./sample_text.mjs";

export const SMALL = { tasks: selectSize(50, 10), questions: 3, events: 10, messages: 20, notes: 3, fileKiB: 2 };
export const LARGE = {
  tasks: selectSize(10_050, 30),
  questions: selectSize(500, 5),
  events: selectSize(1000, 12),
  messages: selectSize(5000, 30),
  notes: selectSize(1000, 8),
  fileKiB: selectSize(2048, 8),
};
/** Search terms that the sample text's syllables cannot form. */
export const [COMMON, RARE] = ["harbour", "quixotic"];
export const JOURNAL = "/task/JOURNAL.md";
/** More than a column shows. */
const COVERING_TASKS = 25;

/** @typedef {Awaited<ReturnType<typeof buildFixture>>} Fixture */

/** @param {import("../server.mjs").Server} server @param {typeof SMALL} size */
export async function buildFixture(server, size) {
  const project = await createProject(server, generateWords(2));
  const { owner, addTask } = project;

  // Agents search from a chat, which is claimed while nothing else waits.
  await owner.post("/_taskwatch/start-chat", { project_id: project.id, message: generateWords(8) });
  const chat = String((await project.callOverHttp("claim_task", {})).run_id);

  await runInParallel(size.questions, async () =>
    (await (await addTask(generateWords(5))).claim()).call("ask_user", QUESTION),
  );

  const task = await addTask(`Subject ${generateWords(4)}`, generateMarkdown(600));
  await runInParallel(size.events, (n) =>
    owner.post(`${task.api}/update`, { title: `Subject ${n} ${generateWords(4)}` }),
  );
  const run = await task.claim();
  const bytes = size.fileKiB * 1024;
  await run.call("write_file", { path: "findings.md", content: generateMarkdown(bytes) });
  await run.call("write_file", { path: "findings.csv", content: generateCsv(bytes) });
  await runInParallel(size.notes, () =>
    run.call("append_file", { path: JOURNAL, content: `Noted ${generateWords(150)}` }),
  );
  await runInParallel(size.messages, () =>
    run.call("log_message", { text: `Logged ${generateWords(5 + getRandomInt(60))}` }),
  );

  await runInParallel(size.tasks, (n) =>
    addTask(generateWords(3 + getRandomInt(6)), `${generateWords(getRandomInt(120))} ${n % 2 ? COMMON : ""}`),
  );
  // The board shows this task only once a search has hidden the newer ones.
  await addTask(`Sought ${RARE} ${COMMON}`);
  await runInParallel(COVERING_TASKS, () => addTask(generateWords(4)));
  return { size, project, chat, task, run };
}
