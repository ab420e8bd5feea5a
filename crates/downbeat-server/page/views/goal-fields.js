// The fields that give a prompt a goal and a budget. The daemon reads the amounts, and refuses bad ones.

import { h } from "../lib/dom.js";
import { agentOptions, checkbox, exactField, field, given } from "./form-parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */

/** @type {[keyof Budget, string, string][]} Each limit with its label and an example. */
const LIMITS = [
  ["max_turns", "Max turns", "20"],
  ["max_cost", "Max cost", "$5"],
  ["max_tokens", "Max tokens", "2M"],
  ["max_time_ms", "Max time", "8h"],
];

/**
 * @param {Draft} typed
 * @param {Partial<Record<keyof Budget, string>>} [present] The limits that hold where none is typed.
 */
export function budgetFields(typed, present) {
  return h("div.pair.limits", null, LIMITS.map(([name, label, example]) =>
    exactField(typed, name, label, { placeholder: present ? (present[name] ?? "None") : `Such as ${example}` }),
  ));
}

/** @param {Draft} typed */
export const budgetWish = (typed) => Object.fromEntries(LIMITS.map(([name]) => [name, given(typed, name)]));

/**
 * @param {Draft} typed
 * @param {{ needsCheck?: boolean }} [options]
 */
export function goalFields(typed, { needsCheck = false } = {}) {
  const hasCheck = needsCheck || given(typed, "until");
  return [
    exactField(typed, "until", "Until this passes", { required: needsCheck, placeholder: "A command, such as cargo test" }),
    hasCheck && field("Protected paths",
      h("textarea", { rows: 1, placeholder: "One on each line, such as tests/**", spellcheck: "false", autocapitalize: "off", ...typed.bind("protect") }),
    ),
    budgetFields(typed),
    h("div.pair", null,
      field("At a usage limit", h("select", typed.bind("on_limit"),
        h("option", { value: "" }, "Stop"),
        h("option", { value: "wait" }, "Wait for the reset"),
        agentOptions((name) => `Hand off to ${name}`),
      )),
      exactField(typed, "timeout", "Cancel after", { placeholder: "Such as 30m" }),
    ),
  ];
}

/**
 * The fields of a prompt's request for what `goalFields` holds.
 * @param {Draft} typed
 */
export function goalWish(typed) {
  const until = given(typed, "until");
  const protect = until && typed.get("protect").split("\n").map((line) => line.trim()).filter(Boolean);
  const goal = { until, protect, budget: budgetWish(typed), on_limit: given(typed, "on_limit") };
  return { goal, timeout_ms: given(typed, "timeout") };
}

/** @param {Draft} typed */
export function optionalGoalFields(typed) {
  return [checkbox(typed, "has_goal", "Set a goal or a budget"), typed.get("has_goal") && goalFields(typed)];
}

/** @param {Draft} typed */
export const optionalGoalWish = (typed) => (typed.get("has_goal") ? goalWish(typed) : {});
