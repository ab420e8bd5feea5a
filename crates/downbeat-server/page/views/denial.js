// The message that goes with a denial. It stays on screen until it has been sent or discarded.

import { h } from "../lib/dom.js";
import { post } from "../net/api.js";
import { GUARDED } from "../state/aim.js";
import { answer, messageOf } from "../state/questions.js";
import { promptTaker } from "../state/sessions.js";
import { showToast } from "../state/toasts.js";
import { problem, submitting } from "./parts.js";

/** @typedef {import("../state/questions.js").Question} Question */

/** @param {Question} question */
export const takesText = ({ asked }) => asked.kind === "question" && !asked.options.length;

/** @param {Question} question */
export const showsMessage = (question) => Boolean(messageOf(question).get("prompt") || (question.isExplaining && !question.closed));

/**
 * The field is the same element before and after its question closes, so that typing goes on in it.
 * @param {Question} question
 */
export function messageForm(question) {
  const typed = messageOf(question);
  const label = takesText(question) ? "Your answer" : "What should the agent do instead?";
  const denial = question.asked.options.find(({ kind }) => kind === "reject_once")?.id ?? "deny";
  const send = () => {
    const text = typed.get("prompt");
    if (question.closed || !text.trim()) return;
    if (takesText(question)) answer(question, text);
    else answer(question, denial, { message: text });
  };
  const discard = () => {
    question.isExplaining = false;
    typed.clear();
  };
  const taker = question.closed && promptTaker(question.asked.session);
  const sendAsPrompt = () => taker && typed.send(async (requestId) => {
    await post(["sessions", taker.id, "turns"], { prompt: typed.get("prompt"), questions: "ask" }, requestId);
    showToast(`${taker.name} gets it as a prompt.`);
  });
  return h("form.explanation", submitting(send),
    h("input", { ...typed.bind("prompt"), required: true, "aria-label": label, placeholder: label }),
    !question.closed && h("button", GUARDED, takesText(question) ? "Send" : "Deny and send"),
    taker && h("button", { ...GUARDED, type: "button", onclick: sendAsPrompt }, "Send as a prompt"),
    h("button.ghost", { ...GUARDED, type: "button", onclick: discard }, "Discard"),
    question.closed && problem(typed.error || "This text was not sent: the question was closed without it."),
  );
}
