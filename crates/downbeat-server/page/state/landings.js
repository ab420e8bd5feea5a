// Landing a session's work, and how that ended. A landing outlasts its dialog, and even its tab.

import { plural } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { ApiError, explain, post } from "../net/api.js";
import { draft } from "./drafts.js";

/** @type {Map<string, { text: string, isGood: boolean }>} How each session's last landing ended. */
export const outcomes = new Map();

/** @param {string} session */
export const landDraft = (session) => draft(`land:${session}`);

/**
 * Sends the session's draft. After a lost reply it joins the same landing.
 * @param {string} session
 */
export function land(session) {
  const typed = landDraft(session);
  return typed.send(async (requestId) => {
    outcomes.delete(session);
    const [check, into, message] = ["check", "into", "message"].map((name) => typed.get(name).trim() || undefined);
    try {
      const report = await post(["sessions", session, "land"], { check, into, message, fix: Boolean(typed.get("fix")) }, requestId);
      outcomes.set(session, { text: describe(report), isGood: true });
    } catch (error) {
      if (error instanceof ApiError && (error.status === 0 || error.status > 500)) throw error;
      outcomes.set(session, { text: explain(error), isGood: false });
      // A repeat of this request id would only give the same failure. A plain error drops it.
      throw new Error("the landing failed", { cause: error });
    }
  });
}

/**
 * Forgets how the last landing ended, or that its reply never came.
 * @param {string} session
 */
export function dismissLanding(session) {
  outcomes.delete(session);
  if (landDraft(session).get("requestId")) landDraft(session).set("requestId", "");
  redraw();
}

/**
 * Tells of a landing whose reply this tab does not wait for.
 * @param {LogEvent} event
 */
export function noteLandingEvent({ type, kind, session, error }) {
  if (type === "turn_started" && outcomes.get(session)?.isGood) outcomes.delete(session);
  if (kind !== "land" || landDraft(session).isSending) return;
  if (type === "operation_changed") outcomes.delete(session);
  const isGood = type === "operation_completed";
  // The reply says more than the event, and may have come first.
  if ((!isGood && type !== "operation_failed") || outcomes.has(session)) return;
  dismissLanding(session);
  outcomes.set(session, { text: isGood ? "The work has landed." : explain(error.message), isGood });
}

/** @param {{ commit: string, branch: string, moved: boolean, fixes: number }} report */
function describe({ commit, branch, moved, fixes }) {
  if (!moved) return `Nothing to land: ${branch} has all of the work.`;
  const after = fixes ? `, after ${plural(fixes, "round")} of fixes` : "";
  return `Landed on ${branch} as ${commit.slice(0, 8)}${after}.`;
}
