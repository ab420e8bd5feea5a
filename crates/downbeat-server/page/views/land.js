// The dialog that lands a worktree's work, and the bar that follows the landing.

import { h } from "../lib/dom.js";
import { post } from "../net/api.js";
import { dismissLanding, land, landDraft, outcomes } from "../state/landings.js";
import { showToast, toastError } from "../state/toasts.js";
import { closeDialog, openDialog } from "./dialog.js";
import { checkbox, field } from "./form-parts.js";
import { beat, icon } from "./icons.js";
import { bar, barButton, iconButton, singleClick, submitting } from "./parts.js";

/** @param {Session} session */
export const isLanding = ({ id, landing }) => landDraft(id).isSending || landing;

/** @param {Session} session */
export function openLand({ id, name, worktree }) {
  const typed = landDraft(id);
  const start = () => {
    closeDialog();
    if (typed.isSending) return;
    dismissLanding(id);
    land(id);
  };
  /** @type {(name: string, placeholder: string) => VNode} */
  const input = (key, placeholder) => h("input", { placeholder, spellcheck: "false", autocapitalize: "off", ...typed.bind(key) });
  openDialog(`Land ${name}`, () => h("form", submitting(start),
    h("p", null, "All its work becomes one commit on the tip of the branch. The branch moves only if that commit passes the check."),
    field("Message", h("textarea", { rows: 2, placeholder: "The first line of its first prompt", ...typed.bind("message") })),
    h("div.pair", null,
      field("Branch", input("into", worktree?.base ?? "Where it came from")),
      field("Check", input("check", "The project’s, if any")),
    ),
    checkbox(typed, "fix", "Ask the agent to fix a conflict or a failed check"),
    h("footer", null,
      h("button.ghost", { type: "button", onclick: singleClick(closeDialog) }, "Cancel"),
      h("button.primary", { onclick: singleClick() }, "Land"),
    ),
  ));
}

/** @param {Session} session */
export function landingBar(session) {
  return h("div.bar.landing", { role: "status" }, session.worktree && landingState(session));
}

/** @param {Session} session */
function landingState(session) {
  const { id, active_turn } = session;
  const dismiss = iconButton("cross", "Dismiss", () => dismissLanding(id));
  const outcome = outcomes.get(id);

  if (isLanding(session)) {
    return bar("work", beat(), active_turn ? "Landing: the agent is at work on a fix…" : "Landing…", barButton("Stop landing", () => stop(id)));
  }
  if (outcome?.isGood) return bar("good", icon("done"), outcome.text, dismiss);
  if (outcome) return bar("bad", icon("alert"), outcome.text, barButton("Try again…", () => openLand(session)), dismiss);
  const unknown = "The reply to this landing never came. Asking again lands nothing twice.";
  return landDraft(id).get("requestId") && bar("odd", icon("unknown"), unknown, barButton("Ask again", () => land(id)), dismiss);
}

/** @param {string} id */
async function stop(id) {
  try {
    const { was_landing } = await post(["sessions", id, "land", "stop"]);
    if (!was_landing) showToast("No landing was under way.");
  } catch (error) {
    toastError(error);
  }
}
