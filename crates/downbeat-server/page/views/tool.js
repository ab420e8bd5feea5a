// What a tool call asks for: its command, its changes, or else its input.

import { h, memo } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { diffLines } from "../text/diff.js";
import { highlight } from "../text/highlight.js";
import { exact } from "../text/plain.js";

const CONTEXT_LINES = 3;
/** Past this many lines a diff is plain text, which a browser lays out much faster. */
const COLOURED_LINES = 2000;
const SIGNS = { " ": "div.line", "-": "del.line", "+": "ins.line" };

/** @typedef {import("../text/diff.js").DiffLine} DiffLine */

export const toolRequest = memo((/** @type {ToolCall} */ { command, diffs = [], paths = [], input }) => {
  const isShown = command !== undefined || diffs.length > 0;
  const otherPaths = paths.filter((path) => !diffs.some((diff) => diff.path === path));
  const hasInput = input !== undefined && JSON.stringify(input) !== "{}";
  return h("div.request", null,
    command !== undefined && h("pre.code.command", null, h("code", null, exact(command))),
    diffs.map(diffView),
    otherPaths.length > 0 && h("pre.code.wrap", null, exact(otherPaths.join("\n"))),
    !isShown && hasInput && h("pre.code.wrap", null, exact(JSON.stringify(input, null, 2))),
  );
});

/** @type {WeakMap<Diff, DiffLine[]>} */
const compared = new WeakMap();

/** @param {Diff} diff */
function linesOf(diff) {
  const lines = compared.get(diff) ?? diffLines(diff.old_text ?? "", diff.new_text);
  compared.set(diff, lines);
  return lines;
}

/** @param {Diff[]} diffs */
export function diffStat(diffs) {
  const lines = diffs.flatMap(linesOf);
  const count = (/** @type {string} */ sign) => lines.filter((line) => line.sign === sign).length;
  return h("span.stat", null, h("span.good", null, `+${count("+")}`), h("span.bad", null, `−${count("-")}`));
}

const diffView = memo((/** @type {Diff} */ diff) => {
  const language = /\.(\w+)$/.exec(diff.path)?.[1].toLowerCase() ?? "";
  const lines = withoutFarContext(linesOf(diff));
  const body = lines.length > COLOURED_LINES
    ? h("pre", null, exact(lines.map(plainLine).join("\n")))
    : lines.map((line) => colouredLine(line, language));
  return h("figure.diff", null,
    h("figcaption", null,
      h("span.path", null, exact(diff.path)),
      diff.old_text === null && h("span.chip", null, "new file"),
      diffStat([diff]),
    ),
    h("div.lines", { tabindex: 0 }, body),
  );
});

/**
 * Replaces each stretch of lines that is far from any change by its length.
 * @param {DiffLine[]} lines
 */
function withoutFarContext(lines) {
  /** @type {(DiffLine | number)[]} */
  const shown = [];
  lines.forEach((line, place) => {
    const around = lines.slice(Math.max(0, place - CONTEXT_LINES), place + CONTEXT_LINES + 1);
    const last = shown.at(-1);
    if (around.some(({ sign }) => sign !== " ")) shown.push(line);
    else if (typeof last === "number") shown[shown.length - 1] = last + 1;
    else shown.push(1);
  });
  return shown;
}

/** @param {DiffLine | number} line */
function plainLine(line) {
  if (typeof line === "number") return plural(line, "unchanged line");
  return `${line.sign} ${line.text.replace(/\r?\n$/, "")}`;
}

/**
 * @param {DiffLine | number} line
 * @param {string} language
 */
function colouredLine(line, language) {
  if (typeof line === "number") return h("div.gap", null, plainLine(line));
  const parts = exact(plainLine(line).slice(2));
  const coloured = parts.map((part) => (typeof part === "string" ? highlight(part, language) : part));
  return h(SIGNS[line.sign], null, coloured);
}
