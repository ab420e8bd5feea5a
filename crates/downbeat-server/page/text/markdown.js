// The Markdown that agents write: paragraphs, headings, fences, lists, quotes, tables and rules.
// Text that is still streaming must look right too, so a fence needs no end.

import { h } from "../lib/dom.js";
import { highlight } from "./highlight.js";
import { inline } from "./inline.js";

const DEEPEST = 8;
const WIDEST_TABLE = 32;
const FENCE = /^( {0,3})(`{3,20}(?!.*`)|~{3,20}) ?([\w+#.-]*)/;
const HEADING = /^ {0,3}(#{1,6}) +(\S.*)/;
const RULE = /^ {0,3}([-*_])(?: ?\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})(?:[-*+]|(\d{1,9})[.)]) {1,3}(?=\S)/;
const TASK = /^\[([ xX])\] /;
const DIVIDER_CELL = /^:?-+:?$/;

/**
 * Reads one kind of block at `lines[at]`, and returns it with the place after it.
 * @typedef {(lines: string[], at: number, depth: number) => [VNode, number] | null} Reader
 */

/** @param {string} text */
export const markdown = (text) => h("div.prose", null, blocks(text.split(/\r?\n/), 0));

/**
 * @param {string[]} lines
 * @param {number} depth
 * @returns {Child[]}
 */
function blocks(lines, depth) {
  if (depth > DEEPEST) return [lines.join("\n")];
  const found = [];
  for (let at = 0; at < lines.length; ) {
    let block = null;
    for (const read of lines[at].trim() ? READERS : []) block ??= read(lines, at, depth + 1);
    if (block) found.push(block[0]);
    at = block ? block[1] : at + 1;
  }
  return found;
}

/**
 * The first place from `at` on whose line fails `belongs`.
 * @param {string[]} lines
 * @param {number} at
 * @param {(line: string, at: number) => unknown} belongs
 */
function endOf(lines, at, belongs) {
  let end = at;
  while (end < lines.length && belongs(lines[end], end)) end += 1;
  return end;
}

/** @param {string} line */
const indentOf = (line) => line.length - line.trimStart().length;

/**
 * @param {string[]} lines
 * @param {number} most
 */
const outdent = (lines, most) => lines.map((line) => line.slice(Math.min(most, indentOf(line))));

/** @type {Reader} */
function fence(lines, at) {
  const [, indent, marks, language] = FENCE.exec(lines[at]) ?? [];
  if (!marks) return null;
  const closes = new RegExp(`^ {0,3}${marks[0]}{${marks.length},}\\s*$`);
  const end = endOf(lines, at + 1, (line) => !closes.test(line));
  const code = outdent(lines.slice(at + 1, end), indent.length).join("\n");
  const coloured = h("code", null, highlight(code, language.toLowerCase()));
  return [h("pre.code", { tabindex: 0 }, coloured), end + 1];
}

/** @type {Reader} */
function heading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]) ?? [];
  // The page's own headings take the first two levels.
  return marks ? [h(`h${Math.min(6, Math.max(3, marks.length + 1))}`, null, inline(text)), at + 1] : null;
}

/** @type {Reader} */
function rule(lines, at) {
  return RULE.test(lines[at]) ? [h("hr"), at + 1] : null;
}

/** @type {Reader} */
function quote(lines, at, depth) {
  const end = endOf(lines, at, (line) => QUOTE.test(line));
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return end > at ? [h("blockquote", null, blocks(inner, depth)), end] : null;
}

/** @type {Reader} */
function list(lines, at, depth) {
  const first = ITEM.exec(lines[at]);
  if (!first) return null;
  const items = [];
  let end = at;
  for (let item; (item = ITEM.exec(lines[end] ?? "")) && !item[2] === !first[2]; ) {
    const [marker, indent] = item;
    const start = end;
    end = endOf(lines, start + 1, (line) => !line.trim() || indentOf(line) > indent.length + 1);
    const text = lines[start].slice(marker.length);
    const opening = text.replace(TASK, (_, mark) => (mark === " " ? "☐ " : "☑ "));
    const rest = outdent(lines.slice(start + 1, end), marker.length);
    items.push(h("li", null, blocks([opening, ...rest], depth)));
  }
  return [first[2] ? h("ol", { start: first[2] }, items) : h("ul", null, items), end];
}

/** @param {string} line */
function cellsOf(line) {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/**
 * @param {string[]} lines
 * @param {number} at
 */
function startsTable(lines, at) {
  if (!lines[at].includes("|") || !lines[at + 1]?.includes("|")) return false;
  const divider = cellsOf(lines[at + 1]);
  return divider.length <= WIDEST_TABLE && divider.every((cell) => DIVIDER_CELL.test(cell));
}

/** @type {Reader} */
function table(lines, at) {
  if (!startsTable(lines, at)) return null;
  const end = endOf(lines, at + 2, (line) => line.includes("|"));
  const [head, divider, ...body] = lines.slice(at, end).map(cellsOf);
  /** @type {(tag: string, cells: string[]) => VNode} */
  const row = (tag, cells) => {
    const align = (/** @type {number} */ column) => /^-+:$/.test(divider[column]) && "right";
    return h("tr", null, cells.map((cell, column) => h(tag, { class: align(column) }, inline(cell))));
  };
  const parts = [h("thead", null, row("th", head)), h("tbody", null, body.map((cells) => row("td", cells)))];
  return [h("div.table", { tabindex: 0 }, h("table", null, parts)), end];
}

/** @type {Reader} */
function paragraph(lines, at) {
  const end = endOf(lines, at + 1, (line, place) => {
    const startsBlock = [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line));
    return line.trim() && !startsBlock && !startsTable(lines, place);
  });
  return [h("p", null, inline(lines.slice(at, end).join("\n"))), end];
}

const READERS = [fence, heading, rule, quote, list, table, paragraph];
