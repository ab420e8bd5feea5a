// Copying to the clipboard.

import { h } from "../lib/dom.js";
import { showToast } from "../state/toasts.js";
import { icon } from "./icons.js";

/**
 * @param {string} label
 * @param {string | (() => string)} text
 * @param {string} [caption] A word to show beside the icon.
 */
export function copyButton(label, text, caption) {
  const onclick = async () => {
    try {
      await navigator.clipboard.writeText(typeof text === "string" ? text : text());
      showToast("Copied.");
    } catch {
      showToast("The browser refused to copy. It allows that only over HTTPS or on this machine.", true);
    }
  };
  return h("button.ghost.copy-text", { type: "button", "aria-label": label, title: label, onclick }, icon("copy"), caption);
}

/** @type {(label: string, text: string) => VNode} */
export const copyable = (label, text) => h("span.copyable", null, h("code", null, text), copyButton(label, text));
