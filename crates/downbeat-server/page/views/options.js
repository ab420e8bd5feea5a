// Choosing an agent's mode, model and options.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { explain, get, post } from "../net/api.js";
import { sessions } from "../state/sessions.js";
import { problem } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {{ agent?: string, cwd?: string }} Asked */

const USUAL = "Its own";

/** @type {Map<string, { offer?: Offer, error?: string }>} What agents have said outside a session. */
const answers = new Map();
/** @type {Map<string, Offer | undefined>} What they offered in a session, by its id. */
const borrowed = new Map();
let isAsking = false;

/**
 * What an agent offers a new session: its answer if it was asked, or else what it offered last.
 * @param {Asked} asked
 */
export function offerOf(asked) {
  const answer = answers.get(JSON.stringify(asked))?.offer;
  const last = sessions.byRecency.find(({ agent, agent_session }) => agent === asked.agent && agent_session);
  if (answer || !last) return answer;
  if (!borrowed.has(last.id)) borrow(last.id);
  return borrowed.get(last.id);
}

/** @param {string} session Its own choices are left out, since a new session does not get them. */
async function borrow(session) {
  borrowed.set(session, undefined);
  /** @type {Offer | undefined} Without it, the agent can still be asked. */
  const offer = await get(["sessions", session, "options"]).catch(() => undefined);
  borrowed.set(session, offer && { ...offer, mode: null, model: null, options: offer.options.map((one) => ({ ...one, value: USUAL })) });
  redraw();
}

/**
 * The button that asks an agent what it offers. That starts the agent, so it is not done unasked.
 * @param {Asked} asked
 */
export function askOffer(asked) {
  const key = JSON.stringify(asked);
  const onclick = async () => {
    if (isAsking) return;
    isAsking = true;
    redraw();
    answers.set(key, await post(["options"], asked).then((offer) => ({ offer }), (error) => ({ error: explain(error) })));
    isAsking = false;
    redraw();
  };
  const error = answers.get(key)?.error;
  const label = isAsking ? "Asking the agent…" : "Choose a model and options";
  return h("div", null, h("button", { type: "button", "aria-disabled": isAsking, onclick }, label), error && problem(error));
}

/**
 * The fields of a prompt for what was picked and is still on offer.
 * @param {Draft} typed
 * @param {AgentOption[]} offered
 */
export function chosen(typed, offered) {
  const picked = offered.map((setting) => [setting.id, pickOf(typed, setting)]);
  return { options: Object.fromEntries(picked.filter(([, value]) => value)) };
}

/**
 * A picker for each setting. One that differs from what is in force is marked.
 * @param {Draft} typed
 * @param {AgentOption[]} offered
 * @param {string} [note] What to say while one does.
 */
export function optionPickers(typed, offered, note) {
  const pickers = offered.map((setting) => {
    const { id, name, value, choices } = setting;
    const picked = pickOf(typed, setting);
    return h("label", { key: id, class: picked && note && "changed" }, name,
      h("select", { ...typed.bind(`option:${id}`), value: picked, "aria-label": name },
        h("option", { value: "" }, value),
        choices.filter((choice) => choice !== value).map((choice) => h("option", { key: choice, value: choice }, choice)),
      ),
    );
  });
  const hasChanges = offered.some((setting) => pickOf(typed, setting));
  return pickers.length > 0 && h("div.options", null, pickers, note && hasChanges && h("span.changed", null, note));
}

/** @type {(typed: Draft, setting: AgentOption) => string} */
function pickOf(typed, { id, value, choices }) {
  const picked = typed.get(`option:${id}`);
  return picked !== value && choices.includes(picked) ? picked : "";
}

/**
 * The mode, the model and the options. The daemon takes the first two as options too.
 * @param {Offer | undefined} offer
 * @param {{ modes: string[], mode_in_force: string | null }} [session]
 * @returns {AgentOption[]}
 */
export function settingsOf(offer, session) {
  // Before an agent has said which modes it has, `plan` is the name that all share.
  const modes = session?.modes.length ? session.modes : (offer?.modes ?? (session ? [] : ["plan"]));
  const mode = { id: "mode", name: "Mode", value: session?.mode_in_force ?? USUAL, choices: modes };
  const model = { id: "model", name: "Model", value: offer?.model ?? USUAL, choices: offer?.models ?? [] };
  return [mode, model, ...(offer?.options ?? [])].filter(({ choices }) => choices.length > 0);
}
