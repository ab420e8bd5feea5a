// Writing the next prompt, and the prompts that wait.

import { h } from "../lib/dom.js";
import { call, post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { toastError } from "../state/toasts.js";
import { visit } from "../state/visit.js";
import { icon } from "./icons.js";
import { chosen, commandHints, optionPickers } from "./options.js";
import { iconButton, problem, submitting } from "./parts.js";

const QUEUED_SHOWN = 50;
const QUEUED_CHARS = 300;

/** @param {Session} session */
export function composer(session) {
  const { id, active_turn, modes, mode } = session;
  if (session.child_kind === "native") {
    return h("div.dock", null, h("p.meta", null, "Its parent’s agent runs this sub-agent. Send prompts to the parent."));
  }
  const typed = draft(`session:${id}`);
  const isBlank = !typed.get("prompt").trim();
  const send = () => typed.get("prompt").trim() && typed.send(async (requestId) => {
    const body = { prompt: typed.get("prompt"), mode: typed.get("mode") || undefined, ...chosen(typed, visit.offer) };
    await post(["sessions", id, "turns"], body, requestId);
    visit.transcript?.showEnd();
  });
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
      h("button.primary", { "aria-disabled": isBlank || typed.isSending }, icon("send"), h("span", null, active_turn ? "Queue" : "Send")),
    ),
    optionPickers(typed, visit.offer),
  );
}

/** @param {Session} session */
function queue({ id }) {
  const isPaused = visit.queue.some(({ paused }) => paused);
  const resume = () => post(["sessions", id, "queue", "resume"]).catch(toastError);
  const clear = () => call("DELETE", ["sessions", id, "queue"]).catch(toastError);
  const items = visit.queue.slice(0, QUEUED_SHOWN).map(({ id: turn, prompt, paused }) =>
    h("li", { key: turn },
      h("span.clip", null, prompt.slice(0, QUEUED_CHARS)),
      paused && h("span.chip", null, "paused"),
      iconButton("cross", "Remove from the queue", () => post(["sessions", id, "cancel"], { turn }).catch(toastError)),
    ),
  );
  return h("section.queue", { "aria-label": "Queue" },
    h("header", null,
      h("h2.label", null, "Queue", h("span.note", null, visit.queue.length)),
      isPaused && h("button.ghost", { onclick: resume }, "Resume"),
      h("button.ghost", { onclick: clear }, "Clear"),
    ),
    h("ol", null, items),
  );
}
