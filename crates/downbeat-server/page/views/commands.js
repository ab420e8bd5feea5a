// Completing an agent's slash commands in a prompt.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { KEEPS_FOCUS } from "../state/aim.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */

/** The command that the arrow keys have moved to. */
let marked = "";

/**
 * The commands that the prompt so far could become, and the one that Tab takes.
 * @param {Draft} typed
 * @param {Offer} [offer]
 */
function fitting(typed, offer) {
  const prompt = typed.get("prompt");
  const all = offer?.commands.filter(({ name }) => prompt && `/${name}`.startsWith(prompt)) ?? [];
  const named = (/** @type {string} */ wanted) => all.find(({ name }) => name === wanted);
  return { all, current: named(marked) ?? named(prompt.slice(1)) ?? all[0] };
}

/** @type {(typed: Draft, name: string) => void} */
function pick(typed, name) {
  marked = "";
  typed.set("prompt", `/${name} `);
}

/**
 * @param {Draft} typed
 * @param {Offer} [offer]
 */
export function commandHints(typed, offer) {
  const { all, current } = fitting(typed, offer);
  return all.length > 0 && h("ul.commands", { "aria-label": "Commands" }, all.map(({ name, hint, description }) =>
    h("li", { key: name },
      h("button.ghost", { type: "button", ...KEEPS_FOCUS, "aria-current": name === current.name, onclick: () => pick(typed, name) },
        h("code", null, `/${name}`), hint, h("span.clip", null, description),
      ),
    ),
  ));
}

/**
 * Moves through the hints or takes one, and says whether the key was for them.
 * @param {KeyboardEvent} event
 * @param {Draft} typed
 * @param {Offer} [offer]
 */
export function completeCommand(event, typed, offer) {
  const { all, current } = fitting(typed, offer);
  if (!current || event.shiftKey || event.isComposing) return false;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const place = (all.indexOf(current) + step + all.length) % all.length;
    marked = all[place].name;
    document.querySelectorAll(".commands li")[place]?.scrollIntoView({ block: "nearest" });
    redraw();
  } else if (event.key === "Tab" || (event.key === "Enter" && typed.get("prompt") !== `/${current.name}`)) {
    pick(typed, current.name);
  } else {
    return false;
  }
  event.preventDefault();
  return true;
}
