// Varied text that is the same in every run.
const SYLLABLES = "ka lo mi ne su ta ri ven dor bel an ist ül çe por gra shi wen ost é".split(" ");

let state = 1;

/** A whole number below `limit`. @param {number} limit */
export function getRandomInt(limit) {
  state = (state * 48_271) % 2_147_483_647;
  return state % limit;
}

/** @param {number} count @param {(n: number) => string} make */
const generateArray = (count, make) => Array.from({ length: count }, (_, n) => make(n));

const WORDS = generateArray(5000, () =>
  generateArray(1 + getRandomInt(4), () => SYLLABLES[getRandomInt(SYLLABLES.length)]).join(""),
);

/** As in real text, a few words are far more common than the rest. @param {number} count */
export const generateWords = (count) =>
  generateArray(count, () => WORDS[getRandomInt(1 + getRandomInt(WORDS.length))]).join(" ");

/** @param {string} head @param {number} bytes @param {(n: number) => string} part */
function buildDocument(head, bytes, part) {
  let text = head;
  for (let n = 0; text.length < bytes; n++) text += part(n);
  return text;
}

/** @param {number} bytes */
export const generateMarkdown = (bytes) =>
  buildDocument("# Findings\n\n", bytes, () => {
    const list = generateArray(getRandomInt(5), () => `- \`${generateWords(1)}\` ${generateWords(6)}\n`).join("");
    return `## ${generateWords(3)}\n\n${generateWords(10 + getRandomInt(60))} **${generateWords(2)}**.\n\n${list}\n`;
  });

/** @param {number} bytes */
export const generateCsv = (bytes) =>
  buildDocument(
    "Findings,name,amount,note\n",
    bytes,
    (n) => `${n},${generateWords(2)},${getRandomInt(1e6) / 100},"${generateWords(4)}, ${generateWords(2)}"\n`,
  );
