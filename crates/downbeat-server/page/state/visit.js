// What is held only for the session that is on screen.

import { get, hasStatus } from "../net/api.js";
import { link, refresher } from "./link.js";
import { leaveOverview, reloadOverview } from "./overview.js";
import { Review } from "./review.js";
import { route, takeAddress } from "./route.js";
import { reloadBranch } from "./sessions.js";
import { Transcript } from "./transcript.js";

export const visit = {
  /** @type {Transcript | undefined} */
  transcript: undefined,
  /** @type {Review | undefined} It is shown in place of the transcript. */
  review: undefined,
  /** @type {QueuedPrompt[]} */
  queue: [],
  /** @type {Offer | undefined} */
  offer: undefined,
  /** Whether a narrow screen shows the details in place of the transcript. */
  showsDetails: false,
};

const reloadQueue = refresher(async () => {
  const { transcript } = visit;
  if (!transcript) return;
  const queue = await get(["sessions", transcript.session, "queue"]).catch((error) => {
    if (hasStatus(error, 404)) return [];
    throw error;
  });
  if (visit.transcript === transcript) visit.queue = queue;
});

const reloadOffer = refresher(async () => {
  const { transcript } = visit;
  if (!transcript) return;
  const offer = await get(["sessions", transcript.session, "options"]).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
  });
  if (visit.transcript === transcript) visit.offer = offer;
});

export function followRoute() {
  takeAddress();
  leaveOverview();
  const { session, message, changes } = route();
  visit.review = session && changes !== undefined ? new Review(session, changes || undefined) : undefined;
  const transcript = session ? new Transcript(session, message) : undefined;
  Object.assign(visit, { transcript, queue: [], offer: undefined, showsDetails: false });
  if (link.state === "live") reloadVisit();
}

export function reloadVisit() {
  reloadOverview();
  reloadBranch();
  visit.review?.reload();
  visit.transcript?.reload();
  reloadQueue();
  reloadOffer();
}

/** @param {LogEvent} event */
export function noteVisitEvent(event) {
  if (event.session !== visit.transcript?.session) return;
  if (event.type === "session_restored") return reloadVisit();
  visit.transcript.take(event);
  if (event.type === "options_changed" || event.type === "session_changed") reloadOffer();
  const mayHaveLeftQueue = event.type === "turn_started" && visit.queue.length > 0;
  if (event.type === "queue_changed" || mayHaveLeftQueue) reloadQueue();
  if (event.type === "turn_changes" || event.type === "turn_started") visit.review?.reload();
}
