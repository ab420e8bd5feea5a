// The daemon's tree of a text, as elements. Every string in it becomes a text node, but for a
// link's target, and the daemon calls only a safe address a link.

import { h, memo } from "../lib/dom.js";
import { copyButton } from "../views/copy.js";
import { tokenView } from "./highlight.js";

const STYLE_TAGS = { emphasis: "em", strong: "strong", strikethrough: "del" };

/** @type {(blocks: Block[]) => Child} */
export const blockViews = (blocks) => blocks.map((block) => blockView(block));

const blockView = memo((/** @type {Block} */ block) => {
  switch (block.type) {
    case "paragraph":
      return h("p", null, inline(block.content));
    case "heading":
      // The page's own headings take the first two levels.
      return h(`h${Math.min(6, Math.max(3, block.level + 1))}`, null, inline(block.content));
    case "code":
      return h("div.code-block", null,
        h("pre.code", { tabindex: 0 }, h("code", null, block.lines.map(lineView))),
        copyButton("Copy the code", () => block.lines.map((line) => line.map(({ text }) => text).join("")).join("\n")),
      );
    case "quote":
      return h("blockquote", null, block.title && h("p", null, h("strong", null, block.title)), blockViews(block.blocks));
    case "list":
      return h(block.start === null ? "ul" : "ol", { start: block.start }, block.items.map(itemView));
    case "table":
      return tableView(block);
    default:
      return h("hr");
  }
});

const lineView = memo((/** @type {Token[]} */ tokens) => h("span", null, tokens.map(tokenView), "\n"));

const itemView = memo((/** @type {ListItem} */ { checked, blocks }) => {
  const box = checked !== null && h("span.box", { role: "img", "aria-label": checked ? "Done" : "To do" }, checked ? "☑" : "☐");
  return h("li", { class: box && "task" }, box, blockViews(blocks));
});

/** @type {WeakMap<Inline[][], VNode>} */
const drawnRows = new WeakMap();

/** @param {Block & { type: "table" }} table */
function tableView({ align, head, rows }) {
  /** @type {(tag: string, cells: Inline[][]) => VNode} */
  const row = (tag, cells) => {
    const view = drawnRows.get(cells) ?? h("tr", null, cells.map((cell, column) => h(tag, { "data-align": align[column] }, inline(cell))));
    drawnRows.set(cells, view);
    return view;
  };
  const parts = [h("thead", null, row("th", head)), h("tbody", null, rows.map((cells) => row("td", cells)))];
  return h("div.table", { tabindex: 0 }, h("table", null, parts));
}

/**
 * @param {Inline[]} content
 * @returns {Child}
 */
function inline(content) {
  return content.map((part) => {
    switch (part.type) {
      case "text":
        return part.text;
      case "code":
        return h("code", null, part.text);
      case "footnote":
        return h("sup", null, part.text);
      case "link":
        return h("a", { href: part.target, title: part.target, target: "_blank", rel: "noopener noreferrer" }, inline(part.content));
      case "mention":
        return h("span", { title: part.target }, inline(part.content));
      default:
        return h(STYLE_TAGS[part.type], null, inline(part.content));
    }
  });
}
