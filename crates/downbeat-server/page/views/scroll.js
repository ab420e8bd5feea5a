// Keeps the reader's place while a transcript grows at either end, and in the list of sessions.

import { redraw } from "../lib/redraw.js";
import { visit } from "../state/visit.js";
import { centre, markWords } from "./hit.js";

/** How near an edge the next page is read. */
const READ_AHEAD_PX = 600;
const AT_END_PX = 4;

let lastTop = 0;
let listTop = 0;
/** @type {WeakSet<object>} The transcripts that were scrolled to their search hit. */
const placed = new WeakSet();

/** The props of the pane that holds the list of sessions. It opens where it was left. */
export const KEEPS_PLACE = {
  mount: (/** @type {Element} */ pane) => (pane.scrollTop = listTop),
  onscroll: (/** @type {{ target: Element }} */ { target }) => (listTop = target.scrollTop),
};

/** @param {Element} pane */
const toEnd = (pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight;

/** @param {{ target: Element }} event */
export function onScroll({ target: pane }) {
  const { transcript } = visit;
  if (!transcript) return;
  const isUpward = pane.scrollTop < lastTop;
  lastTop = pane.scrollTop;
  if (toEnd(pane) <= AT_END_PX) transcript.isFollowing ||= !transcript.hasLater;
  else if (isUpward) transcript.isFollowing = false;
  if (isUpward && pane.scrollTop < READ_AHEAD_PX) transcript.showEarlier();
  if (!isUpward && toEnd(pane) < READ_AHEAD_PX) transcript.showLater();
  redraw();
}

/** @param {() => void} draw */
export function keepingPlace(draw) {
  const { transcript } = visit;
  const anchor = transcript && !transcript.isFollowing ? firstVisible() : undefined;
  const top = anchor?.getBoundingClientRect().top ?? 0;
  draw();
  const pane = document.querySelector(".transcript");
  if (!pane?.clientHeight || !transcript?.isLoaded) return;
  const word = transcript.hit && markWords(pane.querySelector(".hit"));
  if (transcript.hit && !placed.has(transcript)) {
    // The word moves when its Markdown has been read.
    if (!pane.querySelector(".hit .unread")) placed.add(transcript);
    pane.querySelector(".hit")?.scrollIntoView({ block: "center" });
    if (word) centre(word, pane);
  } else if (transcript.isFollowing) {
    pane.scrollTop = pane.scrollHeight;
  } else if (anchor?.isConnected) {
    const drift = anchor.getBoundingClientRect().top - top;
    if (Math.abs(drift) >= 1) pane.scrollTop += drift;
  }
  lastTop = pane.scrollTop;
  if (!transcript.isFollowing && !transcript.hasLater && toEnd(pane) <= AT_END_PX) transcript.showEnd();
}

function firstVisible() {
  const edge = document.querySelector(".transcript")?.getBoundingClientRect().top ?? 0;
  const messages = [...document.querySelectorAll(".message")];
  return messages.find((message) => message.getBoundingClientRect().bottom > edge);
}
