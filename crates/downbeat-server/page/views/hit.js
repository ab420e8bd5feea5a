// Showing the words that a search found, inside their message.

import { search, wordPattern } from "../state/search.js";

const MARKS = 200;

/**
 * Marks them without changing the page's elements, and returns the first.
 * @param {Element | null} message
 */
export function markWords(message) {
  const pattern = message && wordPattern(search.answered);
  /** @type {Range[]} */
  const ranges = [];
  const texts = pattern && document.createTreeWalker(message, NodeFilter.SHOW_TEXT);
  while (pattern && texts?.nextNode() && ranges.length < MARKS) {
    for (const { index, 0: word } of texts.currentNode.nodeValue?.matchAll(pattern) ?? []) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (ranges.push(range) === MARKS) break;
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
  return ranges.at(0);
}

/**
 * Scrolls each box around `range`, up to `pane`, until it is in the middle.
 * @param {Range} range
 * @param {Element} pane
 */
export function centre(range, pane) {
  for (let box = range.startContainer.parentElement; box && pane.contains(box); box = box.parentElement) {
    box.scrollTop += range.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
  }
}
