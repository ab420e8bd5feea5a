// Making untrusted text readable without hiding anything that matters.

import { h } from "../lib/dom.js";

/* eslint-disable no-control-regex */
const TERMINAL_CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))/g;
/* eslint-enable no-control-regex */
const UNSEEN = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/**
 * A program's output, without colour codes and overwritten progress lines.
 * @param {string} text
 */
export function terminalText(text) {
  const lines = text.replace(TERMINAL_CODES, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

/**
 * Text that a person is to approve. Characters that are invisible, that pass for a space, or that
 * reorder their neighbours, are spelled out.
 * @param {string} text
 * @returns {Child[]}
 */
export function exact(text) {
  return text.split(UNSEEN).map((part, place) => {
    if (place % 2 === 0) return part;
    const code = part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return h("span.unseen", null, `U+${code}`);
  });
}
