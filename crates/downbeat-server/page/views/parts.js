// Small pieces that several views use.

import { h } from "../lib/dom.js";
import { exact } from "../text/plain.js";
import { icon } from "./icons.js";

/**
 * A button that shows only an icon.
 * @param {string} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  return h("button.ghost.square", { type: "button", "aria-label": label, title: label, onclick }, icon(name));
}

/**
 * @param {Child} mark
 * @param {string} title
 * @param {Child} advice What to do next.
 * @param {Child} [action]
 */
export function empty(mark, title, advice, action) {
  return h("div.empty", null, h("div.mark", null, mark), h("h2", null, title), h("p", null, advice), action);
}

/**
 * @param {string} title
 * @param {Child} note
 * @param {...Child} content
 */
export function section(title, note, ...content) {
  const heading = h("h2.label", null, title, note ? h("span.note", null, note) : null);
  return h("section", { key: title }, heading, content);
}

/** @param {[string, Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return h("dl", null, known.map(([name, value]) => h("div", { key: name }, h("dt", null, name), h("dd", null, value))));
}

/**
 * What a bar under a session's heading holds.
 * @param {string} tone
 * @param {Child} mark
 * @param {Child} text
 * @param {...Child} actions
 */
export function bar(tone, mark, text, ...actions) {
  return h("div", { key: tone, class: tone }, mark, h("p", { tabindex: 0 }, text), h("div.actions", null, actions));
}

/** @type {(label: string, act: () => unknown) => VNode} */
export const barButton = (label, act) => h("button", { key: label, onclick: singleClick(act) }, label);

/** @param {string} text */
export const problem = (text) => h("p.problem", { role: "alert" }, icon("alert"), text);

/**
 * Markdown that is to be approved. It is not rendered, since that drops characters such as `*`.
 * @param {string} text
 */
export const source = (text) => h("p.source", null, exact(text));

/** @param {string} key */
export const hint = (key) => h("kbd", { "aria-hidden": true }, key);

export const loading = () => h("p.loading", null, "Loading…");

/**
 * The props of a form that the page sends by itself.
 * @param {() => unknown} submit
 */
export function submitting(submit) {
  return {
    onsubmit(/** @type {Event} */ event) {
      event.preventDefault();
      submit();
    },
  };
}

/**
 * A click handler that ignores the second half of a double click, which may land on a button that
 * the first half put there.
 * @param {() => unknown} [act] By default the button submits its form.
 */
export function singleClick(act) {
  return (/** @type {MouseEvent} */ event) => (event.detail > 1 ? event.preventDefault() : void act?.());
}
