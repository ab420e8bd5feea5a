// Choosing an agent's model and options, and finding its slash commands.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { post } from "../net/api.js";
import { toastError } from "../state/toasts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {{ agent?: string, cwd?: string }} Asked */

const COMMANDS_SHOWN = 6;

/** @type {Map<string, Offer>} What agents have said that they offer outside a session. */
const offers = new Map();
let isAsking = false;

/** @param {Asked} asked */
export const offerOf = (asked) => offers.get(JSON.stringify(asked));

/**
 * The button that asks an agent what it offers. That starts the agent, so it is not done unasked.
 * @param {Asked} asked
 */
export function askOffer(asked) {
  const onclick = async () => {
    if (isAsking) return;
    isAsking = true;
    redraw();
    await post(["options"], asked).then((offer) => offers.set(JSON.stringify(asked), offer), toastError);
    isAsking = false;
    redraw();
  };
  const label = isAsking ? "Asking the agent…" : "Choose a model and options";
  return h("button.ghost", { type: "button", "aria-disabled": isAsking, onclick }, label);
}

/**
 * The fields of a prompt for what was picked and is still on offer.
 * @param {Draft} typed
 * @param {Offer} [offer]
 */
export function chosen(typed, offer) {
  const picked = settings(offer).filter(({ id, choices }) => choices.includes(typed.get(`option:${id}`)));
  return { options: Object.fromEntries(picked.map(({ id }) => [id, typed.get(`option:${id}`)])) };
}

/**
 * @param {Draft} typed
 * @param {Offer} [offer]
 */
export function optionPickers(typed, offer) {
  const pickers = settings(offer).map(({ id, name, value, choices }) =>
    h("label", { key: id }, name,
      h("select", typed.bind(`option:${id}`),
        h("option", { value: "" }, value),
        choices.filter((choice) => choice !== value).map((choice) => h("option", { value: choice }, choice)),
      ),
    ),
  );
  return pickers.length > 0 && h("div.options", null, pickers);
}

/**
 * The commands that the prompt so far could become.
 * @param {Draft} typed
 * @param {Offer} [offer]
 */
export function commandHints(typed, offer) {
  const prompt = typed.get("prompt");
  const fitting = offer?.commands.filter(({ name }) => prompt && `/${name}`.startsWith(prompt)) ?? [];
  /** @param {string} name */
  const pick = (name) => {
    typed.set("prompt", `/${name} `);
    document.getElementById("prompt")?.focus();
  };
  return fitting.length > 0 && h("ul.commands", { "aria-label": "Commands" },
    fitting.slice(0, COMMANDS_SHOWN).map(({ name, hint, description }) =>
      h("li", { key: name },
        h("button.ghost", { type: "button", onclick: () => pick(name) }, h("code", null, `/${name}`), hint, h("span.clip", null, description)),
      ),
    ),
  );
}

/**
 * The model and the options. The daemon takes the option `model` for the model.
 * @param {Offer} [offer]
 * @returns {AgentOption[]}
 */
function settings(offer) {
  if (!offer) return [];
  const model = { id: "model", name: "Model", value: offer.model ?? "Its own", choices: offer.models };
  return [model, ...offer.options].filter(({ choices }) => choices.length > 0);
}
