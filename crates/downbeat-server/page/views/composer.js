// Writing the next prompt, and the prompts that wait.

import { h } from "../lib/dom.js";
import { post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { sessionAddress } from "../state/route.js";
import { hasFinished, takesPrompts } from "../state/sessions.js";
import { showToast } from "../state/toasts.js";
import { visit } from "../state/visit.js";
import { commandHints, completeCommand } from "./commands.js";
import { openFork } from "./forms.js";
import { icon } from "./icons.js";
import { attachments, imageButton, imageList, takingImages } from "./images.js";
import { chosen, optionPickers, settingsOf } from "./options.js";
import { problem, submitting } from "./parts.js";
import { queue } from "./queue.js";

/** @type {Record<string, string>} What to say of a message that the running turn did not take. */
const NOT_INJECTED = {
  queued: "The turn could not take it, so it is the next prompt.",
  unknown: "The agent may or may not have got it. It is not sent again.",
};

const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;

/** @param {Session} session */
export function composer(session) {
  if (!takesPrompts(session)) return childNote(session);
  const { id, active_turn } = session;
  const typed = draft(`session:${id}`);
  const settings = settingsOf(visit.offer, session);
  const isBlank = () => !typed.get("prompt").trim() && !typed.images.length;
  const send = () => isBlank() || typed.sendInTurn(async (requestId, prompt) => {
    const body = { prompt, questions: "ask", ...chosen(typed, settings), attachments: await attachments(typed.images) };
    await post(["sessions", id, "turns"], body, requestId);
    visit.transcript?.showEnd();
  });
  const steer = () => isBlank() || typed.sendInTurn(async (requestId, text) => {
    if (typed.images.length) throw new Error("a running turn takes only text; queue the prompt, or remove its images");
    const { delivery } = await post(["sessions", id, "steer"], { text }, requestId);
    if (delivery in NOT_INJECTED) showToast(NOT_INJECTED[delivery], delivery === "unknown");
    visit.transcript?.showEnd();
  }, { sendsOnlyText: true });
  const steerHelp = session.can_steer ? "Tell the agent now, in this turn" : "This agent takes it as its next prompt";
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (completeCommand(event, typed, visit.offer)) return;
    // A phone has no Shift+Enter, so there Enter is a new line.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    send();
  };
  const placeholder = active_turn ? "Queue a prompt…" : "Send a prompt…";
  /** @param {Event} event Whoever clicks a button here will go on typing. */
  const onmousedown = (event) => {
    event.preventDefault();
    if (hasKeyboard()) document.getElementById("prompt")?.focus();
  };
  const sending = { onmousedown, "aria-disabled": isBlank() || typed.isSending };
  return h("div.dock", null,
    visit.queue.length > 0 && queue(session),
    typed.error && problem(typed.error),
    commandHints(typed, visit.offer),
    imageList(typed),
    h("form.composer", submitting(send),
      h("textarea", { id: "prompt", rows: 1, "aria-label": "Prompt", placeholder, onkeydown, ...takingImages(typed), ...typed.bind("prompt") }),
      imageButton(typed),
      active_turn && h("button", { ...sending, type: "button", title: steerHelp, onclick: steer }, "Steer"),
      h("button.primary", sending, icon("send"), h("span", null, active_turn ? "Queue" : "Send")),
    ),
    optionPickers(typed, settings, "From the next prompt"),
  );
}

/** @param {Session} session A child that takes no prompts. */
function childNote(session) {
  const isOver = hasFinished(session);
  return h("div.dock", null, h("div.offer.card", null,
    h("p", null, isOver ? "This child ended with its parent’s turn." : "Its parent’s agent runs this sub-agent, and takes the prompts."),
    h("div.actions", null,
      h("a.button", { href: sessionAddress(session.parent ?? "") }, "Go to the parent"),
      isOver && h("button", { onclick: () => openFork(session) }, icon("fork"), "Carry on in a fork"),
    ),
  ));
}
