// The open questions, and those that closed while this tab was watching.
//
// A closed question holds its place for a while. Were the next one to slide under the pointer or
// take over the keys, a person could allow a command that they have not read.

import { focusSoon, redraw } from "../lib/redraw.js";
import { explain, get, hasStatus, post } from "../net/api.js";
import { refresher } from "./link.js";
import { toastError } from "./toasts.js";

const OWN_LINGER_MS = 900;
const OTHER_LINGER_MS = 5000;
const RECENT = 8;

/**
 * @typedef {object} Question
 * @property {Interaction} asked
 * @property {Interaction} [closed] How it ended.
 * @property {string} [sent] The choice that this tab sent.
 * @property {boolean} [isBusy]
 * @property {boolean} [isExplaining] Whether the field for a denial's message is shown.
 * @property {Map<string, unknown>} [values] What has been filled into its form.
 * @property {string} [problem] Why the daemon refused those.
 */

export const questions = {
  /** @type {Map<string, Question>} Oldest first. */
  shown: new Map(),
  /** @type {Question[]} Newest first. */
  recent: [],
  /** The one that had the focus last. */
  selected: "",
  isLoaded: false,
};

export const openCount = () => [...questions.shown.values()].filter((one) => !one.closed).length;

export const reloadQuestions = refresher(async () => {
  /** @type {Interaction[]} */
  const pending = await get(["interactions"]);
  for (const asked of pending) {
    if (!questions.shown.has(asked.id)) questions.shown.set(asked.id, { asked });
  }
  const open = new Set(pending.map(({ id }) => id));
  for (const [id, question] of questions.shown) {
    if (open.has(id) || question.closed || question.isBusy) continue;
    try {
      close(question, await get(["interactions", id]));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      questions.shown.delete(id);
    }
  }
  questions.isLoaded = true;
  // A hidden tab draws nothing, but its title is still seen.
  document.title = openCount() ? `(${openCount()}) Downbeat` : "Downbeat";
});

/** @param {LogEvent} event */
export function noteQuestionEvent({ type }) {
  if (/^(interaction_(opened|closed)|session_removed)$/.test(type)) reloadQuestions();
}

/**
 * @param {Question} question
 * @param {string} choice
 * @param {{ message?: string, data?: object }} [rest] A denial's message, or the values of a form.
 */
export async function answer(question, choice, rest) {
  if (question.isBusy || question.closed) return;
  Object.assign(question, { isBusy: true, sent: choice });
  redraw();
  try {
    close(question, await post(["interactions", question.asked.id, "answer"], { choice, ...rest }));
  } catch (error) {
    if (!hasStatus(error, 0)) question.sent = undefined;
    if (rest?.data && hasStatus(error, 400)) question.problem = explain(error);
    else if (!hasStatus(error, 409)) toastError(error);
  }
  question.isBusy = false;
  reloadQuestions();
  redraw();
}

/**
 * Whether the answer that won is the one that this tab sent.
 * @param {Question} question
 */
export function isOwn({ sent, closed }) {
  const isAnswered = closed?.status === "answered";
  return isAnswered && sent !== undefined && (closed.answer?.option ?? sent) === sent;
}

/**
 * @param {Question} question
 * @param {Interaction} closed
 */
function close(question, closed) {
  if (question.closed || closed.status === "pending") return;
  question.closed = closed;
  question.values = undefined;
  setTimeout(() => putAway(question), isOwn(question) ? OWN_LINGER_MS : OTHER_LINGER_MS);
}

/** @param {Question} question */
function putAway(question) {
  const isAimedAt = matchMedia("(hover: hover)").matches && document.querySelector(".question:hover");
  if (isAimedAt && !isOwn(question)) return void setTimeout(() => putAway(question), 1000);
  const { id } = question.asked;
  const card = document.getElementById(`question-${id}`);
  questions.shown.delete(id);
  questions.recent = [question, ...questions.recent].slice(0, RECENT);
  if (card?.contains(document.activeElement)) {
    focusSoon(`.question.open[id="${card.nextElementSibling?.id}"]`, ".question.open", "main h1");
  }
  redraw();
}
