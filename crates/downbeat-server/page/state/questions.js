// The open questions, and those that closed while this tab was watching.
//
// A closed question keeps its place and its height while an open one is below it, so that the next
// one is still where the user saw it.

import { focusSoon, redraw } from "../lib/redraw.js";
import { explain, get, hasStatus, post } from "../net/api.js";
import { draft } from "./drafts.js";
import { refresher } from "./link.js";
import { toastError } from "./toasts.js";

const OWN_LINGER_MS = 900;
const OTHER_LINGER_MS = 5000;
const LINGER_AGAIN_MS = 1000;
const RECENT = 8;

/**
 * @typedef {object} Question
 * @property {Interaction} asked
 * @property {Interaction} [closed] How it ended.
 * @property {string} [sent] The choice that this tab sent.
 * @property {boolean} [isBusy]
 * @property {number} [height] That of its card when it closed.
 * @property {boolean} [isExplaining] Whether the field for a denial's message is shown.
 * @property {Map<string, unknown>} [values] What has been filled into its form.
 * @property {string} [problem] Why the daemon refused those.
 */

export const questions = {
  /** @type {Map<string, Question>} Oldest first. */
  shown: new Map(),
  /** @type {Question[]} Newest first. */
  recent: [],
  isLoaded: false,
};

/** @param {Question} question */
export const cardId = ({ asked }) => `question-${asked.id}`;

/** @param {Question} question What is being written to go with its denial. */
export const messageOf = ({ asked }) => draft(`question:${asked.id}`);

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
  const card = document.getElementById(cardId(question));
  question.height = card?.getBoundingClientRect().height;
  const said = closed.answer?.follow_up ?? closed.answer?.data;
  if (typeof said === "string") messageOf(question).forgetText(said);
  // Its controls are about to go, unless one holds text that was not sent.
  if (card?.contains(document.activeElement) && !messageOf(question).get("prompt")) card.focus({ preventScroll: true });
  setTimeout(() => putAway(question), isOwn(question) ? OWN_LINGER_MS : OTHER_LINGER_MS);
}

/** @param {Question} question */
function putAway(question) {
  const card = document.getElementById(cardId(question));
  const holdsAPlace = card?.matches(":has(~ .open)");
  if (holdsAPlace || messageOf(question).get("prompt")) return void setTimeout(() => putAway(question), LINGER_AGAIN_MS);
  questions.shown.delete(question.asked.id);
  questions.recent = [question, ...questions.recent].slice(0, RECENT);
  if (card?.contains(document.activeElement)) focusSoon("main h1");
  redraw();
}
