// Full-text search over the transcripts.

import { redraw } from "../lib/redraw.js";
import { get } from "../net/api.js";
import { refresher } from "./link.js";
import { route } from "./route.js";

const HITS = 50;

export const search = {
  query: "",
  /** @type {SearchHit[]} */
  hits: [],
  /** The query that the hits are for. */
  answered: "",
};

export const reloadSearch = refresher(async () => {
  if (route().view !== "sessions") return;
  const { query } = search;
  search.hits = query.trim() ? await get(["search"], { q: query, limit: HITS }) : [];
  search.answered = query;
});

/** @param {string} query */
export function searchFor(query) {
  search.query = query;
  reloadSearch();
  redraw();
}

/** @param {LogEvent} event A message can be found once it has closed. */
export function noteSearchEvent({ type }) {
  if (search.query && /^(message_closed|session_)/.test(type)) reloadSearch();
}

/**
 * Matches each word of `query`. A short one must start a word, or it would be marked all over.
 * @param {string} query
 */
export function wordPattern(query) {
  // Some scripts put no space between words.
  const start = "(?<![\\p{sc=Latin}\\p{sc=Greek}\\p{sc=Cyrillic}\\d])";
  const words = query.match(/[\p{L}\p{M}\p{N}]+/gu)?.map((word) => (word.length < 4 ? start + word : word));
  return words ? new RegExp(`(${words.join("|")})`, "giu") : null;
}
