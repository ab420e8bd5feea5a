// Writing the next prompt, and the prompts that wait.

import { h } from "../lib/dom.js";
import { post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { showToast } from "../state/toasts.js";
import { visit } from "../state/visit.js";
import { icon } from "./icons.js";
import { chosen, commandHints, optionPickers } from "./options.js";
import { problem, submitting } from "./parts.js";
import { queue } from "./queue.js";

/** @type {Record<string, string>} What to say of a message that the running turn did not take. */
const NOT_INJECTED = {
  queued: "The turn could not take it, so it is the next prompt.",
  unknown: "The agent may or may not have got it. It is not sent again.",
};

/** @param {Session} session */
export function composer(session) {
  const { id, active_turn, modes, mode } = session;
  if (session.child_kind === "native") {
    return h("div.dock", null, h("p.meta", null, "Its parent’s agent runs this sub-agent. Send prompts to the parent."));
  }
  const typed = draft(`session:${id}`);
  const isBlank = !typed.get("prompt").trim();
  const send = () => typed.get("prompt").trim() && typed.send(async (requestId) => {
    const body = { prompt: typed.get("prompt"), mode: typed.get("mode") || undefined, questions: "ask", ...chosen(typed, visit.offer) };
    await post(["sessions", id, "turns"], body, requestId);
    visit.transcript?.showEnd();
  });
  const steer = () => typed.get("prompt").trim() && typed.send(async (requestId) => {
    const { delivery } = await post(["sessions", id, "steer"], { text: typed.get("prompt") }, requestId);
    if (delivery in NOT_INJECTED) showToast(NOT_INJECTED[delivery], delivery === "unknown");
    visit.transcript?.showEnd();
  });
  const steerHelp = session.can_steer ? "Tell the agent now, in this turn" : "This agent takes it as its next prompt";
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    // A phone has no Shift+Enter, so there Enter is a new line.
    const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    send();
  };
  const placeholder = active_turn ? "Queue a prompt…" : "Send a prompt…";
  return h("div.dock", null,
    visit.queue.length > 0 && queue(session),
    typed.error && problem(typed.error),
    commandHints(typed, visit.offer),
    h("form.composer", submitting(send),
      h("textarea", { id: "prompt", rows: 1, "aria-label": "Prompt", placeholder, onkeydown, ...typed.bind("prompt") }),
      modes.length > 0 && h("select", { "aria-label": "Mode", ...typed.bind("mode") },
        h("option", { value: "" }, mode ?? "Mode"),
        modes.filter((name) => name !== mode).map((name) => h("option", { value: name }, name)),
      ),
      active_turn && h("button", { type: "button", title: steerHelp, "aria-disabled": isBlank || typed.isSending, onclick: steer }, "Steer"),
      h("button.primary", { "aria-disabled": isBlank || typed.isSending }, icon("send"), h("span", null, active_turn ? "Queue" : "Send")),
    ),
    optionPickers(typed, visit.offer),
  );
}
