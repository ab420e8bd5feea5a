// Full-text search over the transcripts.

import { redraw } from "../lib/redraw.js";
import { get } from "../net/api.js";
import { refresher } from "./link.js";

const HITS = 50;

export const search = {
  query: "",
  /** @type {SearchHit[]} */
  hits: [],
  /** The query that the hits are for. */
  answered: "",
};

export const reloadSearch = refresher(async () => {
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
