// The prompts that wait in a session, and changing them.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { call, hasStatus, post } from "../net/api.js";
import { GUARDED, SUBJECT } from "../state/aim.js";
import { draft } from "../state/drafts.js";
import { showToast, toastError } from "../state/toasts.js";
import { visit } from "../state/visit.js";
import { closeDialog, openDialog } from "./dialog.js";
import { holdText } from "./hold.js";
import { icon } from "./icons.js";
import { iconButton, problem, submitting } from "./parts.js";

const QUEUED_SHOWN = 50;
const QUEUED_CHARS = 300;

/** The prompt that is shown whole. */
let unfolded = "";

/** @param {Session} session */
export function queue({ id }) {
  const isPaused = visit.queue.some(({ paused }) => paused);
  const resume = () => post(["sessions", id, "queue", "resume"]).catch(toastError);
  const clear = () => call("DELETE", ["sessions", id, "queue"]).catch(toastError);
  const items = visit.queue.slice(0, QUEUED_SHOWN).map((queued) => {
    const remove = () => call("DELETE", ["sessions", id, "queue", queued.id]).catch((error) => {
      if (hasStatus(error, 409)) showToast("That prompt had already started, and goes on. Stop ends it.", true);
      else toastError(error);
    });
    const isWhole = unfolded === queued.id;
    const toggle = () => {
      unfolded = isWhole ? "" : queued.id;
      redraw();
    };
    return h("li", { key: queued.id, ...SUBJECT },
      h("button.ghost.queued", { "aria-expanded": isWhole, onclick: toggle },
        isWhole ? h("span.verbatim", null, queued.prompt) : h("span.clip", null, queued.prompt.slice(0, QUEUED_CHARS)),
      ),
      queued.hold && h("span.chip.hold", null, holdText(queued.hold)),
      queued.paused && h("span.chip", null, "paused"),
      !queued.truncated && iconButton("edit", "Edit", () => openEdit(id, queued)),
      h("button.ghost.square", { ...GUARDED, "aria-label": "Remove from the queue", title: "Remove from the queue", onclick: remove }, icon("cross")),
    );
  });
  return h("section.queue", { "aria-label": "Queue", ...SUBJECT },
    h("header", null,
      h("h2.label", null, "Queue", h("span.note", null, visit.queue.length)),
      isPaused && h("button.ghost", { ...GUARDED, onclick: resume }, "Resume"),
      h("button.ghost", { ...GUARDED, key: visit.queue.at(-1)?.id, onclick: clear }, "Clear"),
    ),
    h("ol", null, items),
  );
}

/**
 * A dialog, so that the new text is still there if the prompt starts meanwhile.
 * @param {string} session
 * @param {QueuedPrompt} queued
 */
function openEdit(session, { id, number, prompt }) {
  const typed = draft(`edit:${id}`);
  const save = () => typed.send(async (requestId) => {
    await post(["sessions", session, "queue", id, "edit"], { prompt: typed.get("text", prompt) }, requestId);
    closeDialog();
  });
  const discard = () => {
    typed.clear();
    closeDialog();
  };
  openDialog(`Edit turn ${number}`, () => h("form", submitting(save),
    h("label.field", null, "What should the agent do?", h("textarea", { rows: 6, required: true, ...typed.bind("text", prompt) })),
    typed.error && problem(typed.error),
    h("footer", null,
      h("button.ghost", { type: "button", onclick: discard }, "Cancel"),
      h("button.primary", { "aria-disabled": typed.isSending }, "Save"),
    ),
  ));
}
