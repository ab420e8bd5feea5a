// Single-key shortcuts. Each does what a visible control does.

import { h } from "../lib/dom.js";
import { focusSoon, redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";
import { link } from "../state/link.js";
import { INBOX, SESSIONS, go, reportAddress } from "../state/route.js";
import { openDialog } from "./dialog.js";
import { openNewSession } from "./forms.js";

const TURNED_OFF = "no-shortcuts";

/** @type {Record<string, [string, () => void]>} */
const SHORTCUTS = {
  j: ["Next question or session", () => step(1)],
  k: ["Previous question or session", () => step(-1)],
  a: ["Allow, this once", () => choose("a")],
  d: ["Deny", () => choose("d")],
  m: ["Deny and say why", () => choose("m")],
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
    return focusSoon(".question.open:focus-within", "main h1");
  }
  if (event.ctrlKey || event.metaKey || event.altKey || recall(TURNED_OFF)) return;
  const act = /^[1-9]$/.test(key) ? () => choose(key) : SHORTCUTS[key]?.[1];
  if (!act) return;
  event.preventDefault();
  // A key that is held down must not answer one question after another.
  if (!event.repeat || key === "j" || key === "k") act();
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
    h("label.check", null, h("input", { type: "checkbox", checked: !recall(TURNED_OFF), oninput }), "Use single-key shortcuts"),
  ]);
}

/** @param {number} direction */
function step(direction) {
  const items = [...document.querySelectorAll("main [data-item]")];
  const here = document.activeElement?.closest("[data-item]") ?? document.querySelector(".question.current");
  const next = here ? (items[items.indexOf(here) + direction] ?? here) : items[0];
  if (next instanceof HTMLElement) next.focus();
}

/**
 * Only a question that is in sight can be answered by a key.
 * @param {string} key
 */
function choose(key) {
  const focused = document.activeElement?.closest("[data-item]");
  const card = focused ?? document.querySelector(".question.current");
  if (!(card instanceof HTMLElement)) return;
  const { top, bottom } = card.getBoundingClientRect();
  const button = card.querySelector(`[data-key="${key}"]`);
  if (bottom < 0 || top > innerHeight) card.scrollIntoView({ block: "nearest" });
  else if (button instanceof HTMLElement) button.click();
}

function startSearch() {
  if (location.hash === SESSIONS) return focusSoon("#search");
  addEventListener("hashchange", () => focusSoon("#search"), { once: true });
  go(SESSIONS);
}
