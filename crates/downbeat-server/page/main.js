// Signs in, joins the event stream and keeps the page drawn.

import { render } from "./lib/dom.js";
import { drawWith, focusSoon, redraw } from "./lib/redraw.js";
import { recall, remember, storageKey } from "./lib/storage.js";
import { KEY, explain, faultEvents, hasStatus, passEvents, workspace } from "./net/api.js";
import { subscribe } from "./net/feed.js";
import { signIn, takeToken } from "./net/pass.js";
import { guardAnswers, noticingMoves } from "./state/aim.js";
import { noteLandingEvent } from "./state/landings.js";
import { link } from "./state/link.js";
import { noteOverviewEvent } from "./state/overview.js";
import { noteQuestionEvent, reloadQuestions } from "./state/questions.js";
import { noteSearchEvent, reloadSearch } from "./state/search.js";
import { noteSessionEvent, reloadSessions, sessions } from "./state/sessions.js";
import { reloadStoreFault, store } from "./state/store-fault.js";
import { applyTheme } from "./state/theme.js";
import { followRoute, noteVisitEvent, reloadVisit } from "./state/visit.js";
import { frame } from "./views/frame.js";
import { onKey } from "./views/keys.js";
import { keepingPlace } from "./views/scroll.js";
import { signInView } from "./views/sign-in.js";
import { isAtWork } from "./views/status.js";

const SIGN_IN_ENDED = "This browser is no longer signed in. What you had typed is kept.";
const STORE_CHECK_MS = 5000;

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
let isSubscribed = false;

/** @param {News} news */
function take(news) {
  // A stream that is open outlives the cookie that opened it.
  if (link.state === "signed_out") return;
  if ("events" in news) {
    for (const event of news.events.filter((one) => one.workspace === workspace)) {
      noteSessionEvent(event);
      noteQuestionEvent(event);
      noteVisitEvent(event);
      noteLandingEvent(event);
      noteOverviewEvent(event);
      noteSearchEvent(event);
    }
  } else {
    link.state = news.state;
    if (news.state === "signed_out") remember(KEY, null);
    if (news.state === "live") {
      for (const reload of [reloadSessions, reloadQuestions, reloadVisit, reloadSearch, reloadStoreFault]) reload();
    }
  }
  redraw();
}

/**
 * @param {string} [token]
 * @param {string} [wanted] The workspace to show.
 */
async function enter(token, wanted = workspace) {
  try {
    if (token || recall(KEY)) await signIn(token);
    if (wanted !== workspace) return location.replace(`${location.pathname}?${new URLSearchParams({ workspace: wanted })}`);
  } catch (error) {
    const stale = token ? "That token or link is not valid any more." : SIGN_IN_ENDED;
    link.refusal = hasStatus(error, 401) ? stale : explain(error);
  }
  const key = recall(KEY);
  if (!key) link.state = "signed_out";
  else if (isSubscribed) location.reload();
  else {
    link.state = "connecting";
    subscribe(key, take);
  }
  isSubscribed ||= key !== null;
  redraw();
}

addEventListener("hashchange", ({ oldURL }) => {
  const token = takeToken();
  if (token) enter(token);
  followRoute();
  reloadSearch();
  focusSoon(`.list a.row[href="${CSS.escape(new URL(oldURL).hash)}"]`, "main h1");
});
passEvents.addEventListener("signed_out", () => {
  link.refusal = SIGN_IN_ENDED;
  take({ state: "signed_out" });
});
// Nothing tells a page that its cookie was cleared, so it asks when it is looked at again.
addEventListener("focus", () => reloadQuestions());
addEventListener("focus", reloadStoreFault);
faultEvents.addEventListener("failed", reloadStoreFault);
// On a full disk an agent's output just stops, and nothing says when there is room again.
setInterval(() => {
  if (!document.hidden && (store.fault || sessions.byRecency.some(isAtWork))) reloadStoreFault();
}, STORE_CHECK_MS);
// Another tab signed in or out, changed the theme, or wrote in a draft.
addEventListener("storage", ({ key, newValue }) => {
  if (key === storageKey(KEY) && (newValue === null || link.state === "signed_out")) location.reload();
  applyTheme();
  redraw();
});
guardAnswers();
addEventListener("keydown", onKey);
// Ages and timelines move with the clock.
setInterval(redraw, 1000);

applyTheme();
enter(takeToken());
followRoute();
drawWith(() => {
  noticingMoves(() => keepingPlace(() => render(root, link.state === "signed_out" ? signInView(enter) : frame())));
});
