// A session's goal: the bar that follows it, its receipt, and starting, resuming and ending one.

import { h } from "../lib/dom.js";
import { changed, compact, cost, duration, plural, sentence, since, when } from "../lib/format.js";
import { post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { raceAddress } from "../state/route.js";
import { toastError } from "../state/toasts.js";
import { visit } from "../state/visit.js";
import { terminalText } from "../text/plain.js";
import { openDialog } from "./dialog.js";
import { form, promptField, readAgents } from "./form-parts.js";
import { budgetFields, budgetWish, goalFields, goalWish } from "./goal-fields.js";
import { openLand } from "./land.js";
import { bar, barButton, facts, section } from "./parts.js";
import { statusOfGoal } from "./status.js";

const SNAPSHOT_CHARS = 12;
/** @type {Record<string, string>} */
const ON_LIMIT = { stop: "", wait: "Wait for the reset" };

/** @param {Session} session */
export function goalBar(session) {
  const { goal, race } = session;
  // A budget that was kept has nothing to tell.
  const isShown = goal?.current && goal.status !== "completed";
  if (!isShown) return h("div.bar.goal", { role: "status" });
  const { tone, mark } = statusOfGoal(goal, session);
  const toRace = race && h("a.button", { href: raceAddress(session.id) }, "See the race");
  return h("div.bar.goal", { role: "status" }, bar(tone, mark(), progress(goal), toRace, actions(session, goal)));
}

/**
 * Where a goal stands, in a sentence.
 * @param {Goal} goal
 * @returns {Child}
 */
export function progress({ status, reason, message, rounds, checking, check, limit, usage }) {
  const command = check && h("code", null, check.command);
  if (status === "passed") return ["Passed ", command, ` after ${plural(rounds, "round")}`, cost(usage) && `, for ${cost(usage)}`, "."];
  // That message starts with a name, which takes no capital.
  if (reason === "lost_race") return `Stopped: ${message}.`;
  if (status !== "active") return sentence(message ?? status);
  if (limit?.waits_until) return `${limit.agent} is at its usage limit. The work goes on at ${when(limit.waits_until)}.`;
  const takeover = limit?.handed_to && ` ${limit.handed_to} took over at the usage limit of ${limit.agent}.`;
  if (!check) return ["Working within a budget.", takeover];
  return [`Round ${rounds}: `, checking ? ["running ", command, "."] : ["working until ", command, " passes."], takeover];
}

/**
 * @param {Session} session
 * @param {Goal} goal
 */
function actions(session, goal) {
  const resume = (/** @type {string} */ label) => barButton(label, () => openResume(session, goal));
  switch (goal.status) {
    case "active":
      return resume("Change limits…");
    case "paused":
      return [resume("Resume…"), barButton("End the goal", () => cancelGoal(goal))];
    case "passed":
      return session.worktree && !visit.review && barButton("Land…", () => openLand(session));
    default:
      return !session.race?.winner && resume("Resume…");
  }
}

/**
 * Names the goal that is on screen, so that a late click cannot end the next one.
 * @param {Goal} goal
 */
export function cancelGoal({ id, session, stopping: force }) {
  return post(["sessions", session, "goal", "cancel"], { goal: id, force }).catch(toastError);
}

/**
 * @param {Session} session
 * @param {Goal} goal
 */
export function openResume({ id, name }, goal) {
  const typed = draft(`resume:${id}`);
  const isActive = goal.status === "active";
  const present = Object.fromEntries(spending(goal).map(({ field, limit, show }) => [field, limit === null ? undefined : show(limit)]));
  /** @param {string} requestId */
  const resume = (requestId) => post(["sessions", id, "goal", "resume"], { budget: budgetWish(typed) }, requestId);
  openDialog(isActive ? `Change the limits of ${name}` : `Resume ${name}`, () => form(typed, isActive ? "Save" : "Resume", resume,
    h("p", null, goal.message && `${sentence(goal.message)} `, "Each limit is a total, and counts what is already used. One that you leave blank stays as it is."),
    budgetFields(typed, present),
  ));
}

/** @param {Session} session */
export function openGoal({ id, name }) {
  const typed = draft(`goal:${id}`);
  /** @param {string} requestId */
  const start = (requestId) => post(["sessions", id, "turns"], { prompt: typed.get("prompt"), questions: "ask", ...goalWish(typed) }, requestId);
  readAgents();
  openDialog(`New goal for ${name}`, () => form(typed, "Start", start, promptField(typed, "What should the agent do?", true), goalFields(typed)));
}

/** @param {Session} session */
export function goalDetails({ goal }) {
  if (!goal) return null;
  const { check, rounds, changes, on_limit, limit } = goal;
  const used = spending(goal).filter((one) => one.spent > 0 || one.limit !== null);
  return section(check ? "Goal" : "Budget", check && plural(rounds, "round"),
    facts([
      ["Check", check && h("code", null, check.command)],
      ["Protected", check?.protect.length ? h("code", null, check.protect.join(" ")) : null],
      ["Last check", check?.at && `${check.passed ? "Passed" : "Failed"}, ${when(check.at)}`],
      ["Failure", check?.failure],
      ["Snapshot", check?.snapshot && h("code", { title: check.snapshot }, check.snapshot.slice(0, SNAPSHOT_CHARS))],
      ["Changes", changes && changed(changes)],
      ...used.map(spendingFact),
      ["At a limit", ON_LIMIT[on_limit] ?? `Hand off to ${on_limit}`],
      ["Limit resets", limit?.resets_at && `${when(limit.resets_at)} (${limit.agent})`],
    ]),
    check?.output && h("details.check-output", null,
      h("summary", null, "Output of the last check"),
      h("pre.code.output", { tabindex: 0 }, terminalText(check.output).trimEnd()),
    ),
  );
}

/** @typedef {{ field: keyof Budget, label: string, spent: number, limit: number | null, show: (amount: number) => string }} Spending */

/**
 * @param {Goal} goal
 * @returns {Spending[]}
 */
function spending({ budget, usage, turns, time_ms, active_since }) {
  /** @type {(field: keyof Budget, label: string, spent: number, show: Spending["show"]) => Spending} */
  const of = (field, label, spent, show) => ({ field, label, spent, limit: budget[field], show });
  return [
    of("max_turns", "Turns", turns, String),
    of("max_cost", "Spent", usage.cost ?? 0, (amount) => cost({ cost: amount, currency: usage.currency })),
    of("max_tokens", "Tokens", (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0), compact),
    of("max_time_ms", "Time", time_ms + (active_since ? since(active_since) : 0), duration),
  ];
}

/**
 * @param {Spending} spending
 * @returns {[string, Child]}
 */
function spendingFact({ label, spent, limit, show }) {
  if (limit === null) return [label, show(spent)];
  return [label, [`${show(spent)} of ${show(limit)}`, h("span.meter.spent", { vars: { share: Math.min(1, spent / limit) } })]];
}
