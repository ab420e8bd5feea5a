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
const DENIED = status("Stopped by a denial", "calm", "stop");
const IDLE = status("Idle", "calm", "ring");
const CLOSED = status("Closed", "calm", "ring");
const CHECKING = status("Checking", "work");
const AT_LIMIT = status("Usage limit", "bad", "clock");
const AWAITING_RESET = status("Waiting for reset", "work", "clock");
const SCHEDULED = status("Scheduled", "calm", "clock");
const WON = status("Won", "good", "race");
const LOST = status("Lost the race", "calm", "stop");
const GOALS = {
  active: WORKING,
  passed: status("Passed", "good", "done"),
  completed: status("Completed", "good", "done"),
  paused: status("Paused", "ask", "pause"),
  gave_up: status("Gave up", "bad", "alert"),
  canceled: status("Canceled", "calm", "stop"),
};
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
  if (error?.usage_limit) return AT_LIMIT;
  if (error?.code === "permission_denied") return DENIED;
  return error?.code === "execution_status_unknown" ? UNKNOWN : OUTCOMES[outcome];
}

/**
 * @param {Goal} goal
 * @param {Session} session
 */
export function statusOfGoal({ status: state, reason, stopping, checking, limit }, { id, race }) {
  if (stopping) return STOPPING;
  if (state === "active" && limit?.waits_until) return AWAITING_RESET;
  if (state === "active" && checking) return CHECKING;
  if (state === "passed" && race?.winner === id) return WON;
  return reason === "lost_race" ? LOST : GOALS[state];
}

/** @param {Session} session */
export const isAtWork = ({ active_turn, goal }) => active_turn !== null || goal?.status === "active";

/** @param {Session} session */
export function statusOf(session) {
  const { status: state, active_turn, stopping, pending, goal, hold, last_outcome, last_error } = session;
  if (stopping) return STOPPING;
  if (pending) return ASKING;
  if (hold && state === "idle" && goal?.status !== "paused") return SCHEDULED;
  if (goal?.current && !active_turn && state !== "closed") return statusOfGoal(goal, session);
  if (state === "running") return WORKING;
  if (state === "waiting") return WAITING;
  if (state === "closed") return CLOSED;
  return last_outcome ? statusOfEnd(last_outcome, last_error) : IDLE;
}

export const GROUPS = ["Needs you", "Working", "Went wrong", "Scheduled", "Idle", "Closed"];

/** @param {Session} session */
export function groupOf(session) {
  if ([ASKING, GOALS.paused].includes(statusOf(session))) return "Needs you";
  if (isAtWork(session)) return "Working";
  if (statusOf(session) === SCHEDULED) return "Scheduled";
  if (session.status === "closed") return "Closed";
  return ["bad", "odd"].includes(statusOf(session).tone) ? "Went wrong" : "Idle";
}

/** @param {Status} status */
export const pill = ({ label, tone, mark }) => h("span.pill", { class: tone }, mark(), label);

/** @param {Status} status */
export function badge({ label, tone, mark }) {
  return h("span.badge", { class: tone, role: "img", "aria-label": label, title: label }, mark());
}
