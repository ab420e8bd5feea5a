// What state a session or a turn is in, in words and colour. It says no more than is known.

import { h } from "../lib/dom.js";
import { beat, icon } from "./icons.js";

/** @typedef {{ label: string, tone: string, mark: () => Child }} Status */

/** @type {(label: string, tone: string, name?: string) => Status} */
const status = (label, tone, name) => ({ label, tone, mark: () => (name ? icon(name) : beat()) });

const ASKING = { label: "Needs you", tone: "ask", mark: () => h("span.ping") };
const STOPPING = status("Stopping", "ask", "stop");
const WORKING = status("Working", "work");
const WAITING = status("Waiting for children", "work", "delegate");
const UNKNOWN = status("Status unknown", "odd", "unknown");
const IDLE = status("Idle", "calm", "ring");
const CLOSED = status("Closed", "calm", "ring");
const OUTCOMES = {
  completed: status("Completed", "good", "done"),
  failed: status("Failed", "bad", "alert"),
  canceled: status("Canceled", "calm", "stop"),
  interrupted: status("Interrupted", "bad", "alert"),
};

/**
 * @param {Outcome} outcome
 * @param {Failure | null} error
 */
export function statusOfEnd(outcome, error) {
  return error?.code === "execution_status_unknown" ? UNKNOWN : OUTCOMES[outcome];
}

/** @param {Session} session */
export function statusOf({ status: state, stopping, pending, last_outcome, last_error }) {
  if (stopping) return STOPPING;
  if (pending) return ASKING;
  if (state === "running") return WORKING;
  if (state === "waiting") return WAITING;
  if (state === "closed") return CLOSED;
  return last_outcome ? statusOfEnd(last_outcome, last_error) : IDLE;
}

export const GROUPS = ["Needs you", "Working", "Went wrong", "Idle", "Closed"];

/** @param {Session} session */
export function groupOf(session) {
  if (statusOf(session) === ASKING) return "Needs you";
  if (session.active_turn) return "Working";
  if (session.status === "closed") return "Closed";
  return ["bad", "odd"].includes(statusOf(session).tone) ? "Went wrong" : "Idle";
}

/** @param {Status} status */
export const pill = ({ label, tone, mark }) => h("span.pill", { class: tone }, mark(), label);

/** @param {Status} status */
export function badge({ label, tone, mark }) {
  return h("span.badge", { class: tone, role: "img", "aria-label": label, title: label }, mark());
}
