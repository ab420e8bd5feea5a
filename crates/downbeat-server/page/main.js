// Signs in, joins the event stream and keeps the page drawn.

import { render } from "./lib/dom.js";
import { drawWith, focusSoon, redraw } from "./lib/redraw.js";
import { recall, remember, storageKey } from "./lib/storage.js";
import { KEY, explain, hasStatus, workspace } from "./net/api.js";
import { subscribe } from "./net/feed.js";
import { signIn, takeToken } from "./net/pass.js";
import { noteLandingEvent } from "./state/landings.js";
import { link } from "./state/link.js";
import { noteOverviewEvent } from "./state/overview.js";
import { noteQuestionEvent, reloadQuestions } from "./state/questions.js";
import { reloadSearch } from "./state/search.js";
import { noteSessionEvent, reloadSessions } from "./state/sessions.js";
import { applyTheme } from "./state/theme.js";
import { followRoute, noteVisitEvent, reloadVisit } from "./state/visit.js";
import { frame } from "./views/frame.js";
import { onKey } from "./views/keys.js";
import { keepingPlace } from "./views/scroll.js";
import { signInView } from "./views/sign-in.js";

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
let isSubscribed = false;

/** @param {News} news */
function take(news) {
  if ("events" in news) {
    for (const event of news.events.filter((one) => one.workspace === workspace)) {
      noteSessionEvent(event);
      noteQuestionEvent(event);
      noteVisitEvent(event);
      noteLandingEvent(event);
      noteOverviewEvent(event);
    }
  } else {
    link.state = news.state;
    if (news.state === "signed_out") remember(KEY, null);
    if (news.state === "live") {
      for (const reload of [reloadSessions, reloadQuestions, reloadVisit, reloadSearch]) reload();
    }
  }
  redraw();
}

/** @param {string} [token] */
async function enter(token) {
  try {
    if (token || recall(KEY)) await signIn(token);
  } catch (error) {
    const stale = "That token or link is not valid any more.";
    link.refusal = hasStatus(error, 401) ? stale : explain(error);
  }
  const key = recall(KEY);
  if (!key) link.state = "signed_out";
  else if (isSubscribed) location.reload();
  else subscribe(key, take);
  isSubscribed ||= key !== null;
  redraw();
}

addEventListener("hashchange", () => {
  const token = takeToken();
  if (token) enter(token);
  followRoute();
  focusSoon("main h1");
});
// Another tab signed in or out, or changed the theme.
addEventListener("storage", ({ key, newValue }) => {
  if (key === storageKey(KEY) && (newValue === null || link.state === "signed_out")) location.reload();
  applyTheme();
});
addEventListener("keydown", onKey);
// Ages and timelines move with the clock.
setInterval(redraw, 1000);

applyTheme();
enter(takeToken());
followRoute();
drawWith(() => {
  keepingPlace(() => render(root, link.state === "signed_out" ? signInView(enter) : frame()));
});
