// The lines of a diff, as the daemon gives them.

import { h, markProvisional } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { Passage } from "./highlight.js";

export const LINE_TAGS = { context: "div.line", removed: "del.line", added: "ins.line" };
export const SIGNS = { context: " ", removed: "-", added: "+" };
/** How many lines are coloured together. A passage is asked for only when it is shown. */
const PASSAGE_LINES = 250;

/** @typedef {HunkLine & { ending: string }} EndedLine Its `ending` is named only where that matters. */
/** @typedef {EndedLine & { passage: Passage, place: number }} Line */
/** @typedef {{ gap: string }} Gap */

/** @type {WeakMap<HunkLine[], Line[]>} Kept, so that their colours are asked for once. */
const rowsOfLines = new WeakMap();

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
    const rows = rowsOfLines.get(lines) ?? inPassages(lines.map(row));
    rowsOfLines.set(lines, rows);
    return [...(unchanged > 0 ? [{ gap }] : []), ...rows];
  });
}

/** @param {HunkLine} line */
const endsInReturn = ({ text }) => text.endsWith("\r");

/**
 * Each side of a hunk is coloured by itself, since only that is valid code.
 * @param {EndedLine[]} lines
 * @returns {Line[]}
 */
function inPassages(lines) {
  let [old, fresh] = [new Passage(), new Passage()];
  return lines.map((line, number) => {
    if (number % PASSAGE_LINES === 0) [old, fresh] = [new Passage(), new Passage()];
    if (line.kind === "context") old.lines.push(line.text);
    const passage = line.kind === "removed" ? old : fresh;
    return { ...line, passage, place: passage.lines.push(line.text) - 1 };
  });
}

/**
 * The daemon knows a language by a file's name.
 * @param {string} path
 */
export const languageOf = (path) => path.slice(path.lastIndexOf("/") + 1);

/**
 * A line's text in colour, with nothing in it invisible.
 * @param {Line} line
 * @param {string} language
 * @returns {Child}
 */
export function lineText({ text, ending, passage, place }, language) {
  if (!passage.isColoured) markProvisional();
  return [passage.line(place, text, language), ending && h("span.line-end", { "data-name": ending })];
}

/** @param {{ added: number, removed: number }} lines */
export function stat({ added, removed }) {
  return h("span.stat", null, h("span.good", null, `+${added}`), " ", h("span.bad", null, `−${removed}`));
}
