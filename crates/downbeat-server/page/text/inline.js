// Markdown within a line. HTML stays text, and an image becomes a link to it.
// Each pattern has a bounded reach, so that no input takes quadratic time.

import { h } from "../lib/dom.js";

const DEEPEST = 4;
const SPAN = new RegExp(
  [
    String.raw`\\(?<escaped>[!-/:-@[-\x60{-~])`,
    String.raw`(?<!\x60)(?<ticks>\x60{1,3})(?!\x60)(?<code>[^]{0,999}?[^\x60])\k<ticks>(?!\x60)`,
    String.raw`(?<image>!?)\[(?<label>[^[\]\n]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,99}\)){1,2000})(?: "[^"\n]{0,200}")?\)`,
    String.raw`(?<address>\bhttps?://[^\s<>\x60]{0,2000}[^\s<>\x60.,;:!?'")\]*_])`,
    String.raw`\*\*(?<strong>[^\s*](?:[^]{0,999}?\S)??|\*[^*]{1,999}\*)\*\*(?!\*)`,
    String.raw`(?<![\w*])(?<mark>[*_])(?<em>[^\s*_](?:[^]{0,999}?[^\s*_])??)\k<mark>(?![\w*])`,
    String.raw`~~(?<del>[^~]{1,999})~~`,
  ].join("|"),
  "g",
);

/**
 * @param {string} text
 * @returns {Child[]}
 */
export function inline(text, depth = 0) {
  if (depth > DEEPEST) return [text];
  /** @type {Child[]} */
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(SPAN)) {
    parts.push(text.slice(done, match.index), span(match.groups ?? {}, depth + 1));
    done = match.index + match[0].length;
  }
  return [...parts, text.slice(done)];
}

/**
 * @param {Record<string, string>} found
 * @param {number} depth
 * @returns {Child}
 */
function span({ escaped, code, image, label, target, address, strong, em, del }, depth) {
  if (escaped) return escaped;
  if (code) return h("code", null, code);
  if (address) return link(address, address);
  if (target) return link(target, image ? `Image: ${label || target}` : label || target);
  if (strong) return h("strong", null, inline(strong, depth));
  return em ? h("em", null, inline(em, depth)) : h("del", null, inline(del, depth));
}

/**
 * Only a web address is a link. Any other target, such as a file's path, is shown on hover.
 * @param {string} target
 * @param {string} label
 */
function link(target, label) {
  const content = label.split("`").map((part, place) => (place % 2 ? h("code", null, part) : part));
  return /^https?:\/\//i.test(target)
    ? h("a", { href: target, title: target, target: "_blank", rel: "noopener noreferrer" }, content)
    : h("span", { title: target }, content);
}
