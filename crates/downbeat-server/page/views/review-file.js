// One file of a review: its heading, its lines, and the comments on them.

import { h } from "../lib/dom.js";
import { compact } from "../lib/format.js";
import { focusSoon } from "../lib/redraw.js";
import { isSamePlace, lineName, placeOf } from "../state/comments.js";
import { LINE_TAGS, languageOf, lineText, stat } from "../text/diff.js";
import { exact } from "../text/plain.js";
import { fileName, statusMark, traits } from "./files.js";
import { icon } from "./icons.js";
import { iconButton, loading, problem } from "./parts.js";

/** @typedef {import("../state/review.js").Review} Review */
/** @typedef {import("../state/comments.js").Comments} Comments */
/** @typedef {import("../state/comments.js").LineComment} LineComment */
/** @typedef {import("../text/diff.js").Line} Line */

/** @typedef {{ comments: Comments, unplaced: Set<LineComment> }} Commenting Those that are shown leave the set. */

/** The rest of a longer line, as of minified code, is left out. */
const LINE_CHARS = 2000;

/** @type {WeakMap<Line, VNode>} */
const drawnLines = new WeakMap();

/**
 * @param {Review} review
 * @param {FileChange} file
 * @param {Commenting} [commenting] Without it, lines take no comments.
 */
export function fileView(review, file, commenting) {
  const isOpen = review.isOpen(file);
  const onclick = () => review.setOpen(file, !isOpen);
  return h("section.file.diff", { key: file.path, "data-path": file.path },
    h("h3", null,
      h("button", { "aria-expanded": isOpen, onclick },
        icon("chevron"),
        statusMark(file),
        h("span.about", null, fileName(file), traits(file)),
        file.added + file.removed > 0 && stat(file),
      ),
    ),
    isOpen && body(review, file, commenting),
  );
}

/**
 * @param {Review} review
 * @param {FileChange} file
 * @param {Commenting} [commenting]
 */
function body(review, file, commenting) {
  const content = review.contentOf(file);
  if (!content) return loading();
  if ("error" in content) return problem(content.error);
  const rows = content.rows.slice(0, review.rowsShown(file));
  const left = content.rows.length - rows.length;
  const own = [...(commenting?.unplaced ?? [])].filter(({ path }) => path === file.path);
  const views = rows.map((row, place) => {
    if ("gap" in row) return h("div.gap", { key: `gap ${place}` }, exact(row.gap));
    const line = drawnLines.get(row) ?? lineView(file.path, row, commenting?.comments);
    if (row.passage.isColoured) drawnLines.set(row, line);
    const comment = own.find((one) => one.number === (row.new ?? row.old) && isSamePlace(one, placeOf(file.path, row)));
    if (!comment || !commenting) return line;
    commenting.unplaced.delete(comment);
    return [line, commentView(commenting.comments, comment)];
  });
  const last = content.rows.at(-1);
  const digits = last && "kind" in last ? String(Math.max(last.old ?? 0, last.new ?? 0)).length : 1;
  return [
    h("div.rows-of-file", { vars: { digits: Math.max(2, digits) } }, views),
    left > 0 && h("button.ghost.more", { onclick: () => review.showMoreRows(file) }, `Show more of ${compact(left)} lines`),
    left === 0 && content.truncated && h("p.gap", null, "The rest is too long for the page. Run downbeat diff for all of it."),
    !content.rows.length && !content.truncated && h("p.gap", null, file.binary ? "It is not text." : "No line changed."),
  ];
}

/**
 * @param {string} path
 * @param {Line} line
 * @param {Comments} [comments]
 */
function lineView(path, line, comments) {
  const place = placeOf(path, line);
  const begin = comments && (() => focusSoon(`#comment-${comments.begin(place)}`));
  // A number is too small to tap, so on a phone the whole line is the button.
  const onTap = () => {
    if (matchMedia("(pointer: coarse)").matches && getSelection()?.isCollapsed) begin?.();
  };
  const numbers = [line.old, line.new].map((number) => h("span", { "data-number": number }));
  const cut = line.text.length - LINE_CHARS;
  return h(LINE_TAGS[line.kind], { key: `${line.old} ${line.new}`, onclick: onTap },
    begin
      ? h("button.numbers", { "aria-label": `Comment on ${lineName(place)}`, onclick: begin }, numbers)
      : h("span.numbers", null, numbers),
    h("span.text", null,
      lineText({ ...line, text: line.text.slice(0, LINE_CHARS) }, languageOf(path)),
      cut > 0 && h("span.chip", null, `${compact(cut)} more characters`),
    ),
  );
}

/**
 * @param {Comments} comments
 * @param {LineComment} comment
 */
export function commentView(comments, comment) {
  const { id, text } = comment;
  const label = `Your comment on ${lineName(comment)}`;
  const oninput = (/** @type {{ target: HTMLTextAreaElement }} */ { target }) => comments.write(id, target.value);
  return h("div.line-comment", { key: id },
    h("textarea", { id: `comment-${id}`, rows: 2, "aria-label": label, placeholder: `${label}…`, value: text, oninput }),
    iconButton("delete", "Delete this comment", () => comments.remove(id)),
  );
}
