// What a session offers once its turn has ended: approving its plan, or sending its prompt again.

import { h } from "../lib/dom.js";
import { post } from "../net/api.js";
import { GUARDED, SUBJECT } from "../state/aim.js";
import { takesPrompts } from "../state/sessions.js";
import { toastError } from "../state/toasts.js";
import { icon } from "./icons.js";

/** @typedef {import("../state/transcript.js").Transcript} Transcript */

/** After these the same prompt would not help, or it was not the user's. */
const NOT_SENT_AGAIN = ["permission_denied", "child_failed"];

/**
 * @param {Session} session
 * @param {Transcript} transcript
 */
export function nextStep(session, transcript) {
  if (awaitsApproval(session, transcript)) return planOffer(session);
  return mayBeSentAgain(session, transcript) && retryOffer(session);
}

/**
 * An agent also keeps a list of steps as it works, and that is nothing to approve.
 * @param {Session} session
 * @param {Transcript} transcript
 */
export function awaitsApproval(session, transcript) {
  if (!session.plan_ready || session.child_kind || !showsLastTurn(session, transcript)) return false;
  const steps = [...transcript.entries.values()].flatMap(({ turn, plan }) => (turn === session.last_turn && plan) || []);
  return steps.every(({ status }) => status === "pending");
}

/** @type {(session: Session, transcript: Transcript) => boolean} */
function mayBeSentAgain(session, transcript) {
  const { last_outcome, last_error, goal } = session;
  const wentWrong = last_outcome === "failed" || last_outcome === "interrupted";
  // A goal goes on by its own Resume.
  const isGoals = goal?.current && ["active", "paused"].includes(goal.status);
  const hadPrompt = transcript.hasEarlier || transcript.entries.has(`prompt:${session.last_turn}`);
  return wentWrong && hadPrompt && !isGoals && !NOT_SENT_AGAIN.includes(last_error?.code ?? "") && takesPrompts(session) && showsLastTurn(session, transcript);
}

/**
 * The transcript hears of a later turn before the session has been read again.
 * @type {(session: Session, transcript: Transcript) => boolean}
 */
function showsLastTurn({ last_turn }, { ends, entries }) {
  const latest = [...entries.values()].findLast(({ turn, role, late }) => !late && (turn === last_turn || role === "user"));
  const end = ends.get(last_turn ?? "");
  return end !== undefined && !end.rewound && latest?.turn === end.id;
}

/** @param {Session} session */
function planOffer({ id, last_turn: turn }) {
  const approve = () => post(["sessions", id, "implement"], { turn }, `page:${turn}`).catch(toastError);
  return offer(`plan ${turn}`, ["The plan is ready. ", "Approve it, or reply with changes."], [icon("check"), "Approve plan"], approve);
}

/** @param {Session} session */
function retryOffer({ id, last_turn: turn, last_error }) {
  const isLost = last_error?.code === "context_lost";
  const send = () => post(["sessions", id, "turns", turn ?? "", "again"], { allow_restart: isLost }, `page:again:${turn}`).catch(toastError);
  return isLost
    ? offer(`again ${turn}`, ["The conversation is lost. ", "A fresh agent can take over, with the transcript."], [icon("refresh"), "Restart and send again"], send)
    : offer(`again ${turn}`, ["The turn did not finish. ", "What it had done by then stays."], [icon("refresh"), "Send again"], send);
}

/** @type {(key: string, words: [string, string], label: Child, onclick: () => unknown) => VNode} */
function offer(key, [state, advice], label, onclick) {
  return h("div.offer.card", { key, ...SUBJECT },
    h("p", null, h("strong", null, state), advice),
    h("button.primary", { ...GUARDED, onclick }, label),
  );
}
