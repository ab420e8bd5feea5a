// What a tool call asks for: its command, its changes, or else its input.

import { h, markProvisional, memo } from "../lib/dom.js";
import { comparisonOf } from "../state/comparisons.js";
import { LINE_TAGS, SIGNS, diffRows, languageOf, lineText, stat } from "../text/diff.js";
import { exact } from "../text/plain.js";

/** Past this many lines a diff is plain text, which a browser lays out much faster. */
const COLOURED_LINES = 2000;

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

/** @param {Diff} diff */
function compared(diff) {
  const progress = comparisonOf(diff);
  if (!progress.found && (!progress.error || progress.retryAt)) markProvisional();
  return progress;
}

/** @param {Diff[]} diffs */
export function diffStat(diffs) {
  const all = diffs.flatMap((diff) => compared(diff).found ?? []);
  const sum = (/** @type {"added" | "removed"} */ side) => all.reduce((total, one) => total + one[side], 0);
  return all.length === diffs.length && stat({ added: sum("added"), removed: sum("removed") });
}

const diffView = memo((/** @type {Diff} */ diff) => {
  const { found, error } = compared(diff);
  return h("figure.diff", null,
    h("figcaption", null,
      h("span.path", null, exact(diff.path)),
      diff.old_text === null && h("span.chip", null, "new file"),
      diffStat([diff]),
    ),
    h("div.lines", { tabindex: 0 },
      found ? changedLines(found.hunks, languageOf(diff.path)) : error ? bothTexts(diff, error) : h("div.gap", { "aria-busy": true }, "Comparing…"),
    ),
  );
});

/**
 * @param {Hunk[]} hunks
 * @param {string} language
 */
function changedLines(hunks, language) {
  const rows = diffRows(hunks);
  if (!rows.length) return h("div.gap", null, "No line changes.");
  if (rows.length <= COLOURED_LINES) {
    return rows.map((row) => ("gap" in row ? h("div.gap", null, row.gap) : h(LINE_TAGS[row.kind], null, lineText(row, language))));
  }
  const plain = rows.map((row) => ("gap" in row ? row.gap : `${SIGNS[row.kind]} ${row.text}${row.ending && ` [${row.ending}]`}`));
  return h("pre", null, exact(plain.join("\n")));
}

/**
 * What is to be approved must be seen, even if it cannot be compared.
 * @param {Diff} diff
 * @param {string} error
 */
function bothTexts({ old_text, new_text }, error) {
  return [
    h("div.gap", null, `${error} These are the whole texts.`),
    old_text && h("del.line", null, exact(old_text)),
    h("ins.line", null, exact(new_text)),
  ];
}
