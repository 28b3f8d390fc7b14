// The cells of a growth row: figure, limit and verdict.
import { formatNumber, formatRatio, formatVerdict } from "../report.mjs";

/** @param {number} rate @param {number} before */
export const formatRateCells = (rate, before, note = "") => [
  `${formatNumber(rate)} per s, ${formatRatio(rate / before)} of ${formatNumber(before)}${note}`,
  "≥ 0.5×",
  formatVerdict(rate >= before / 2),
];

/** @param {number} figure @param {number} limit @param {string} unit */
export const formatLimitCells = (figure, limit, unit, note = "") => [
  `${formatNumber(figure)} ${unit}${note}`,
  `≤ ${formatNumber(limit)} ${unit}`,
  formatVerdict(figure <= limit),
];

/** @param {string} figure */
export const formatPlainCells = (figure) => [figure, "", ""];
