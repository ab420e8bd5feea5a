// One session: its heading, transcript, composer and details.

import { h } from "../lib/dom.js";
import { plural, projectName, sentence } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { post } from "../net/api.js";
import { openCount } from "../state/questions.js";
import { SESSIONS, changesAddress, sessionAddress } from "../state/route.js";
import { hasFinished, nameOf, sessions } from "../state/sessions.js";
import { showToast, toastError } from "../state/toasts.js";
import { visit } from "../state/visit.js";
import { composer } from "./composer.js";
import { details } from "./details.js";
import { openDelegate, openFork } from "./forms.js";
import { cancelGoal, goalBar } from "./goal.js";
import { icon } from "./icons.js";
import { landingBar } from "./land.js";
import { empty, loading } from "./parts.js";
import { reviewView } from "./review.js";
import { isAtWork, pill, statusOf } from "./status.js";
import { transcriptView } from "./transcript.js";

export function sessionView() {
  const { transcript } = visit;
  const session = transcript && sessions.all.get(transcript.session);
  if (!session) {
    const isGone = sessions.isLoaded && transcript?.isGone;
    const back = h("a.button", { href: SESSIONS }, "See all sessions");
    return h("div.page", null,
      h("h1.unseen-text", { tabindex: -1 }, "Session"),
      isGone ? empty(icon("unknown"), "No such session", "It was deleted, or it belongs to another workspace.", back) : loading(),
    );
  }
  return h("div.session", { key: "session", class: visit.showsDetails && "shows-details" },
    heading(session),
    h("div.bars", null, goalBar(session), landingBar(session)),
    visit.review
      ? reviewView(session, visit.review)
      : [h("div.talk", null, transcriptView(session, transcript), composer(session)), details(session, transcript)],
  );
}

/** @param {Session} session */
function heading(session) {
  const { id, parent, goal, worktree } = session;
  const stopping = session.stopping || goal?.stopping;
  const elsewhere = openCount() - session.pending;
  const toggleDetails = () => {
    visit.showsDetails = !visit.showsDetails;
    redraw();
  };
  // The second half of a double click must not force what the first half asked for.
  const onStop = (/** @type {MouseEvent} */ { detail: clicks }) => {
    if (clicks > 1) return;
    if (goal?.status === "active") cancelGoal(goal);
    else stop(session);
  };
  return h("header", null,
    h("a.button.ghost.square.back", { href: parent ? sessionAddress(parent) : SESSIONS },
      icon("back"),
      h("span.unseen-text", null, parent ? `Back to ${nameOf(parent)}` : "All sessions"),
      elsewhere > 0 && h("span.count.urgent", null, elsewhere, h("span.unseen-text", null, " need you")),
    ),
    h("div.title", null,
      parent && h("a.parent.clip", { href: sessionAddress(parent) }, nameOf(parent)),
      h("h1.clip", { tabindex: -1 }, nameOf(id)),
      h("span", { role: "status" }, pill(statusOf(session))),
      worktree && h("span.place.clip", { title: "Its project and its branch" }, `${projectName(session)} · ${worktree.branch}`),
    ),
    visit.review
      ? h("a.button.ghost.switch", { href: sessionAddress(id) }, icon("transcript"), h("span", null, "Transcript"))
      : h("a.button.ghost.switch", { href: changesAddress(id) }, icon("changes"), h("span", null, "Changes")),
    h("div.branching", null, branchingButtons(session)),
    isAtWork(session) && h("button.danger", { onclick: onStop }, icon("stop"), stopping ? "Force stop" : "Stop"),
    !visit.review && h("button.ghost.square.toggle", { "aria-label": "Details", "aria-pressed": visit.showsDetails, onclick: toggleDetails }, icon("details")),
  );
}

/** @param {Session} session */
function branchingButtons(session) {
  return [
    !hasFinished(session) && h("button.ghost", { onclick: () => openDelegate(session) }, icon("delegate"), h("span", null, "Delegate")),
    h("button.ghost", { onclick: () => openFork(session) }, icon("fork"), h("span", null, "Fork")),
  ];
}

/**
 * Names the turn that is on screen, so that a late click cannot stop the next one.
 * @param {Session} session
 */
async function stop({ id, active_turn: turn, stopping: force }) {
  try {
    const { error, paused } = await post(["sessions", id, "cancel"], { turn, force });
    if (error) showToast(sentence(`the turn goes on: ${error.message}`), true);
    else if (paused) showToast(`Paused ${plural(paused, "queued prompt")}.`);
  } catch (error) {
    toastError(error);
  }
}
