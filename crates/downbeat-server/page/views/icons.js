// Line icons on a 16-unit grid.

import { h } from "../lib/dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";

/** @type {Record<string, string>} */
const PATHS = {
  alert: "M8 2.2 1.8 13.2h12.4zM8 6.6v3M8 11.4v.1",
  back: "M10 3 5 8l5 5",
  changes: "M3.5 2H9l3.5 3.5V14h-9zM8 5.5v3M6.5 7h3M6.5 11h3",
  check: "m3 8.5 3.2 3.2L13 4.8",
  chevron: "m6 4 4 4-4 4",
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  cross: "m4 4 8 8M12 4l-8 8",
  dark: "M13.5 9.5a5.8 5.8 0 1 1-7-7 4.8 4.8 0 0 0 7 7",
  delegate: "M3.5 2.5v4a3 3 0 0 0 3 3H13M10 6.5l3 3-3 3",
  delete: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  details: "M2 3h12v10H2zM10 3v10",
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  down: "M8 3v10M3.5 8.5 8 13l4.5-4.5",
  edit: "m10.5 2.5 3 3-8 8h-3v-3zM9 4l3 3",
  execute: "m3 4.5 3.5 3.5L3 11.5M8.5 12H13",
  fetch: `${RING}M2 8h12M8 2c-3 3.5-3 8.5 0 12 3-3.5 3-8.5 0-12`,
  folder: "M2 3.5h4l1.5 1.7H14v7.3H2z",
  fork: "M8 14V9L3 3.5M8 9l5-5.5M3 6.5v-3h3M13 6.5v-3h-3",
  image: "M2 3h12v10H2zM2 11l3.5-3.5L9 11l2-2 3 3M10.7 6h.1",
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  info: `${RING}M8 7.5V11M8 5.2v.1`,
  keys: "M1.5 4h13v8h-13zM5 9.5h6M4.5 6.7h.1M8 6.7h.1M11.4 6.7h.1",
  land: "M4.5 2v12M4.5 4.5c0 3 2.5 4 5.5 4M11.7 6.8a1.7 1.7 0 1 0 0 3.4 1.7 1.7 0 0 0 0-3.4",
  leave: "M6.5 2.5H3v11h3.5M7 8h6.5M11 5.5 13.5 8 11 10.5",
  light: "M8 5.2a2.8 2.8 0 1 0 0 5.6 2.8 2.8 0 0 0 0-5.6M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  other: "M8 2l5.2 3v6L8 14l-5.2-3V5zM8 8v.1",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  plan: "m2 4.5 1.3 1.3L5.5 3.3M8 4.5h6M2 11l1.3 1.3 2.2-2.5M8 11h6",
  plus: "M8 3v10M3 8h10",
  race: "M3.5 14V2.5M3.5 3h9l-2 3 2 3h-9",
  read: "M3.5 2H9l3.5 3.5V14h-9zM9 2v3.5h3.5",
  redo: "M10.5 3l3 3-3 3M13.5 6h-7a3.5 3.5 0 0 0 0 7H9",
  refresh: "M13.3 9.5A5.5 5.5 0 1 1 12.8 5.3M13.2 2.2v3.3H10",
  report: "M2 13.5h12M4 11V7.5M8 11V2.5M12 11V5.5",
  rewind: "M8 4 2.5 8 8 12zM13.5 4 8 8l5.5 4z",
  ring: RING,
  schedules: "M2.5 3.5h11v10h-11zM2.5 6.5h11M5.5 2v2.5M10.5 2v2.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5 14 14",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  sessions: "M8 2 2 5.2l6 3.2 6-3.2zM2 8.2l6 3.2 6-3.2M2 11l6 3.2 6-3.2",
  stop: "M4 4h8v8H4z",
  think: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14 6.5 9.5 2 8l4.5-1.5z",
  transcript: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  undo: "M5.5 3l-3 3 3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H7",
  unknown: `${RING}M6.3 6.5A1.75 1.75 0 1 1 8 8.3v.6M8 11v.1`,
};

/** @param {string} name */
export function icon(name) {
  const path = h("path", { d: PATHS[name] ?? PATHS.other });
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, path);
}

/** Four beats of a bar, the first one stressed. */
export const logo = () => h("span.logo", { "aria-hidden": true }, h("i"), h("i"), h("i"), h("i"));

/** The sign of work going on. */
export const beat = () => h("span.beat", { "aria-hidden": true }, h("i"), h("i"), h("i"));
