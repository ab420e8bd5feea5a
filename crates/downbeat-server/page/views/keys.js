// Single-key shortcuts. Each does what a visible control does. `state/aim.js` says when a key is one.

import { h } from "../lib/dom.js";
import { drawNow, focusSoon, redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";
import { answerByKey, isShortcut, outline, outlinedQuestion } from "../state/aim.js";
import { link } from "../state/link.js";
import { INBOX, SESSIONS, go, reportAddress } from "../state/route.js";
import { openDialog } from "./dialog.js";
import { openNewSession } from "./forms.js";

const TURNED_OFF = "no-shortcuts";

/** @type {Record<string, [string, (() => void)?]>} Those with no action press a button of the outlined question. */
const SHORTCUTS = {
  j: ["Next question or session", () => step(1)],
  k: ["Previous question or session", () => step(-1)],
  a: ["Allow, this once"],
  d: ["Deny"],
  m: ["Deny and say why"],
  i: ["Inbox", () => go(INBOX)],
  s: ["Sessions", () => go(SESSIONS)],
  r: ["Report", () => go(reportAddress())],
  "/": ["Search", startSearch],
  n: ["New session", openNewSession],
  p: ["Write a prompt", () => document.getElementById("prompt")?.focus()],
  "?": ["These shortcuts", openShortcuts],
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key, target } = event;
  if (link.state === "signed_out" || document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
    if (key !== "Escape" || event.isComposing) return;
    // The browser would also empty a search field.
    event.preventDefault();
    outline(target.closest(".question"));
    focusSoon(".question:focus-within", "main h1");
    return drawNow();
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const act = recall(TURNED_OFF) ? undefined : actionOf(event);
  if (!isShortcut(event, act !== undefined)) return;
  event.preventDefault();
  if (!event.repeat || key === "j" || key === "k") act?.();
  drawNow();
}

/** @param {KeyboardEvent} event */
function actionOf(event) {
  const button = outlinedQuestion()?.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!(button instanceof HTMLElement)) return SHORTCUTS[event.key]?.[1];
  return button.matches("[data-guarded]") ? () => answerByKey(button, event) : () => button.click();
}

export function openShortcuts() {
  const oninput = () => {
    remember(TURNED_OFF, recall(TURNED_OFF) ? null : "yes");
    redraw();
  };
  /** @type {(key: string, meaning: string) => VNode} */
  const row = (key, meaning) => h("div", null, h("dt", null, meaning), h("dd", null, h("kbd", null, key)));
  openDialog("Keyboard shortcuts", () => [
    h("dl.shortcuts", null,
      Object.entries(SHORTCUTS).map(([key, [meaning]]) => row(key.toUpperCase(), meaning)),
      row("Esc", "Leave a field or a dialog"),
    ),
    h("p.rule", null, "A key answers the outlined question, once that has been in sight and still for a moment. Press it by itself."),
    h("label.check", null, h("input", { type: "checkbox", checked: !recall(TURNED_OFF), oninput }), "Use single-key shortcuts"),
  ]);
}

/** @param {number} direction */
function step(direction) {
  const items = [...document.querySelectorAll("main [data-item]")];
  const here = outlinedQuestion() ?? document.activeElement?.closest("[data-item]:not(.question)");
  const ahead = here ? (direction > 0 ? items.slice(items.indexOf(here) + 1) : items.slice(0, items.indexOf(here)).reverse()) : items;
  const next = ahead.find((item) => !item.matches(".question.closed")) ?? here;
  if (next instanceof HTMLElement) next.focus();
  outline(next?.closest(".question"));
}

function startSearch() {
  if (location.hash === SESSIONS) return focusSoon("#search");
  addEventListener("hashchange", () => focusSoon("#search"), { once: true });
  go(SESSIONS);
}
