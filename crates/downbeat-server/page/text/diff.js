// The lines of a diff, as the daemon gives them.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { highlight } from "./highlight.js";
import { exact } from "./plain.js";

export const LINE_TAGS = { context: "div.line", removed: "del.line", added: "ins.line" };
export const SIGNS = { context: " ", removed: "-", added: "+" };

/** @typedef {HunkLine & { ending: string }} Line Its `ending` is named only where that matters. */
/** @typedef {{ gap: string }} Gap */

/**
 * The lines of `hunks`, with what is left out before each.
 * @param {Hunk[]} hunks
 * @returns {(Line | Gap)[]}
 */
export function diffRows(hunks) {
  const all = hunks.flatMap(({ lines }) => lines);
  const ended = all.filter((line) => !line.no_newline);
  const hasMixedEndings = ended.some(endsInReturn) && !ended.every(endsInReturn);
  const sides = /** @type {const} */ (["old", "new"]);
  const [oldIsUnended, newIsUnended] = sides.map((side) => all.some((line) => line[side] && line.no_newline));
  /** @param {HunkLine} line */
  const row = (line) => {
    if (line.no_newline) return { ...line, ending: oldIsUnended === newIsUnended ? "" : "no newline" };
    if (!endsInReturn(line)) return { ...line, ending: "" };
    return { ...line, text: line.text.slice(0, -1), ending: hasMixedEndings ? "CRLF" : "" };
  };
  return hunks.flatMap(({ old_start, heading, lines }, place) => {
    const before = hunks[place - 1];
    const unchanged = old_start - (before ? before.old_start + before.old_lines : 1);
    const gap = [plural(unchanged, "unchanged line"), heading].filter(Boolean).join(" · ");
    return [...(unchanged > 0 ? [{ gap }] : []), ...lines.map(row)];
  });
}

/** @param {HunkLine} line */
const endsInReturn = ({ text }) => text.endsWith("\r");

/** @param {string} path */
export const languageOf = (path) => /\.(\w+)$/.exec(path)?.[1].toLowerCase() ?? "";

/**
 * A line's text in colour, with nothing in it invisible.
 * @param {{ text: string, ending: string }} line
 * @param {string} language
 * @returns {Child}
 */
export function lineText({ text, ending }, language) {
  const parts = exact(text).map((part) => (typeof part === "string" ? highlight(part, language) : part));
  return [parts, ending && h("span.line-end", { "data-name": ending })];
}

/** @param {{ added: number, removed: number }} lines */
export function stat({ added, removed }) {
  return h("span.stat", null, h("span.good", null, `+${added}`), " ", h("span.bad", null, `−${removed}`));
}
