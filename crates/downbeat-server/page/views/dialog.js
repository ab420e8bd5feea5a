// The one modal dialog. The browser keeps the focus inside it, and gives it back afterwards.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { iconButton } from "./parts.js";

/** @type {{ title: string, body: () => Child, life: AbortController } | undefined} */
let shown;

/**
 * @param {string} title
 * @param {() => Child} body
 */
export function openDialog(title, body) {
  shown?.life.abort();
  shown = { title, body, life: new AbortController() };
  redraw();
}

/** A signal that fires when the dialog that is open now closes. */
export const dialogClosing = () => shown?.life.signal ?? AbortSignal.abort();

export function closeDialog() {
  shown?.life.abort();
  document.querySelector("dialog")?.close();
}

export function dialog() {
  const own = shown;
  if (!own) return null;
  const onclose = () => {
    own.life.abort();
    if (shown === own) shown = undefined;
    redraw();
  };
  /** @param {HTMLDialogElement} element */
  const mount = (element) => {
    element.showModal();
    element.querySelector("textarea")?.focus();
  };
  return h("dialog.card", { key: own.title, "aria-labelledby": "dialog-title", mount, onclose },
    h("header", null, h("h2", { id: "dialog-title" }, own.title), iconButton("cross", "Close", closeDialog)),
    own.body(),
  );
}
