// A tree of children on a time axis. Each turn of the root has its own, as they can be days apart.

import { h } from "../lib/dom.js";
import { clock, duration } from "../lib/format.js";
import { sessionAddress } from "../state/route.js";
import { below, nameOf } from "../state/sessions.js";
import { badge, statusOf } from "./status.js";

/** @typedef {{ session: Session, depth: number, start: number, end: number }} Span */

/**
 * @param {Session} root
 * @param {Session} here
 */
export function timeline(root, here) {
  /** @type {Map<string | null, Span[]>} */
  const byTurn = new Map();
  /** @type {string | null} */
  let turn = null;
  for (const { session, depth } of below(root)) {
    if (depth === 0) turn = session.parent_turn;
    const start = Date.parse(session.created_at);
    const end = Math.max(start, session.active_turn ? Date.now() : Date.parse(session.updated_at));
    byTurn.set(turn, [...(byTurn.get(turn) ?? []), { session, depth, start, end }]);
  }
  return [...byTurn].reverse().map(([key, spans]) => chart(key, spans, here));
}

/**
 * @param {string | null} key
 * @param {Span[]} spans
 * @param {Session} here
 */
function chart(key, spans, here) {
  const first = Math.min(...spans.map(({ start }) => start));
  const length = Math.max(1, ...spans.map(({ end }) => end - first));
  const isOpen = spans.some(({ session }) => session.active_turn);
  const lanes = spans.map(({ session, depth, start, end }) => {
    const status = statusOf(session);
    const vars = { depth, from: (start - first) / length, share: (end - start) / length };
    return h("li", { key: session.id },
      h("a.lane", { href: sessionAddress(session.id), vars, "aria-current": session === here ? "page" : null },
        h("span.who", null, badge(status), h("span.clip", null, nameOf(session.id)), h("span.aside", null, duration(end - start))),
        h("span.track", { class: status.tone }),
      ),
    );
  });
  return h("div.timeline", { key },
    h("ul", null, lanes),
    h("p.axis", null, h("span", null, clock(first)), h("span", null, isOpen ? "now" : clock(first + length))),
  );
}
