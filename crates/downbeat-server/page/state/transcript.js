// A window on one session's messages, of bounded size however long the transcript is.
//
// Invariant: no text is missed or repeated. Each message remembers the cursor of the page that it
// came in, and takes only later events. Events that arrive during a read are applied after it.

import { redraw } from "../lib/redraw.js";
import { explain, get, hasStatus } from "../net/api.js";

const PAGE = 100;
const WINDOW = 400;
const BEFORE_A_HIT = 20;
const BACKLOG = 20_000;
/** The end of a longer message is kept. */
const MESSAGE_CHARS = 2_000_000;
const CHUNKS = /^(prompt|text|thought|tool_output|plan_text|notice|collaboration_result)$/;
const TOOL_FIELDS = ["name", "title", "kind", "command", "paths", "diffs", "input", "denied"];

/** @typedef {Message & { cursor: number, isUnfolded?: boolean, isWhole?: boolean }} Entry */

export class Transcript {
  /** @type {Map<string, Entry>} In order. An entry is replaced, never changed. */
  entries = new Map();
  /** @type {Map<string, TurnEnd>} */
  ends = new Map();
  hasEarlier = false;
  hasLater = false;
  isLoaded = false;
  /** Whether the reader is at the end, and wants to stay there. */
  isFollowing = true;
  isGone = false;
  error = "";

  #cursor = 0;
  #isStale = true;
  #reads = 0;
  #lastRead = Promise.resolve();
  /** @type {LogEvent[]} */
  #backlog = [];

  /**
   * @param {string} session
   * @param {string} [hit] The message to open at.
   */
  constructor(session, hit) {
    this.session = session;
    this.hit = hit;
    this.isFollowing = !hit;
  }

  /** Reads the window afresh: at first, and whenever events may have been missed. */
  reload() {
    this.#read(async () => {
      this.#isStale = true;
      const [first] = this.entries.keys();
      const limit = Math.min(WINDOW, this.entries.size + PAGE);
      const anchor = this.isFollowing ? undefined : (first ?? this.hit);
      if (anchor) await this.#readAround(anchor, first ? 1 : BEFORE_A_HIT, limit);
      else await this.#readEnd(limit);
      this.#isStale = false;
      this.isLoaded = true;
    });
  }

  showEnd() {
    this.isFollowing = true;
    if (this.hasLater) this.reload();
    redraw();
  }

  showEarlier() {
    if (this.#reads || !this.hasEarlier) return;
    this.#read(async () => {
      const [after] = this.entries.keys();
      const page = await this.#page({ newest_first: true, after, limit: PAGE });
      const all = [...page.entries.reverse(), ...this.entries.values()];
      this.hasEarlier = page.hasMore;
      this.hasLater ||= all.length > WINDOW;
      this.isFollowing = false;
      this.#show(all.slice(0, WINDOW));
    });
  }

  showLater() {
    if (this.#reads || !this.hasLater) return;
    this.#read(async () => {
      const page = await this.#page({ after: [...this.entries.keys()].at(-1), limit: PAGE });
      const all = [...this.entries.values(), ...page.entries];
      this.hasEarlier ||= all.length > WINDOW;
      this.hasLater = page.hasMore;
      this.#cursor = page.cursor;
      this.#show(all.slice(-WINDOW));
    });
  }

  /**
   * Changes how a message is shown, and holds the view still for it.
   * @param {string} id
   * @param {{ isUnfolded?: boolean, isWhole?: boolean }} change
   */
  adjust(id, change) {
    const entry = this.entries.get(id);
    if (entry) this.entries.set(id, { ...entry, ...change });
    this.isFollowing = false;
    redraw();
  }

  /** @param {LogEvent} event */
  take(event) {
    if (!this.#reads) {
      if (!this.#isStale) this.#apply(event);
    } else if (this.#backlog.push(event) > BACKLOG) {
      this.#backlog = [];
      this.reload();
    }
  }

  /** @param {LogEvent} event */
  #apply(event) {
    if (event.type === "session_removed") this.isGone = true;
    if (event.type === "turn_settled") {
      this.ends.set(event.turn, { id: event.turn, outcome: event.outcome, error: event.error });
    }
    if (event.type === "turn_settled" || event.type === "turn_error_cleared") {
      this.#read(async () => void (await this.#page({ turn: event.turn, limit: 1 })));
    }
    const end = this.ends.get(event.turn);
    if (end && event.type === "turn_changes") {
      const { changes, changes_error, undone, rewound } = event;
      this.ends.set(end.id, { ...end, changes, changes_error, undone, rewound });
    }
    const entry = this.entries.get(event.message);
    if (entry && event.cursor > entry.cursor) {
      this.entries.set(entry.id, { ...entry, ...changeBy(event, entry) });
    } else if (!entry && event.type === "message_opened" && event.cursor > this.#cursor) {
      this.#append(event);
    }
  }

  /** @param {LogEvent} event */
  #append({ message: id, turn, role, kind, late, at, cursor }) {
    const isFull = this.entries.size >= WINDOW;
    this.hasLater ||= isFull && !this.isFollowing;
    if (this.hasLater) return;
    if (isFull) {
      const [oldest] = this.entries.keys();
      this.entries.delete(oldest);
      this.hasEarlier = true;
    }
    const entry = { id, turn, role, kind, late, cursor, created_at: at, text: "" };
    this.entries.set(id, { ...entry, status: "open" });
  }

  /** @param {number} limit */
  async #readEnd(limit) {
    const page = await this.#page({ newest_first: true, limit });
    [this.hasEarlier, this.hasLater, this.#cursor] = [page.hasMore, false, page.cursor];
    this.#show(page.entries.reverse());
  }

  /**
   * @param {string} anchor
   * @param {number} lead How many messages to show before it.
   * @param {number} limit
   */
  async #readAround(anchor, lead, limit) {
    const before = await this.#page({ newest_first: true, after: anchor, limit: lead });
    const page = await this.#page({ after: before.entries[0]?.id, limit });
    [this.hasEarlier, this.hasLater, this.#cursor] = [before.hasMore, page.hasMore, page.cursor];
    this.#show([...before.entries.reverse(), ...page.entries]);
  }

  /** @param {Record<string, unknown>} query */
  async #page(query) {
    /** @type {MessagePage} */
    const { messages, ends, next, cursor } = await get(["sessions", this.session, "messages"], query);
    for (const end of ends) this.ends.set(end.id, end);
    /** @type {Entry[]} */
    const entries = messages.map((message) => {
      const { isUnfolded, isWhole } = this.entries.get(message.id) ?? {};
      return { ...message, ...bounded(message.text), cursor, isUnfolded, isWhole };
    });
    return { entries, cursor, hasMore: next !== null };
  }

  /** @param {Entry[]} entries */
  #show(entries) {
    this.entries = new Map(entries.map((entry) => [entry.id, entry]));
  }

  /** @param {() => Promise<void>} read Runs after the reads before it. */
  #read(read) {
    this.#reads += 1;
    this.#lastRead = this.#lastRead.then(async () => {
      try {
        await read();
        if (!this.#isStale) this.error = "";
      } catch (error) {
        this.error = explain(error);
        this.isGone = hasStatus(error, 404);
      }
      this.#reads -= 1;
      if (!this.#reads && !this.#isStale) {
        for (const event of this.#backlog.splice(0)) this.#apply(event);
      }
      redraw();
    });
  }
}

/**
 * @param {LogEvent} event
 * @param {Entry} entry
 * @returns {Partial<Entry>}
 */
function changeBy(event, entry) {
  if (CHUNKS.test(event.type)) {
    return { ...bounded(entry.text + event.text), late: entry.late || event.late };
  }
  if (event.type === "tool_call") {
    const fields = Object.entries(event).filter(([name]) => TOOL_FIELDS.includes(name));
    return { status: event.status, tool: { ...entry.tool, ...Object.fromEntries(fields) } };
  }
  if (event.type === "tool_output_cleared") return { text: "", truncated: false };
  if (event.type === "tool_call_revised") {
    const output = event.output === undefined ? {} : { truncated: false, ...bounded(event.output) };
    return { ...output, tool: event.tool ?? entry.tool };
  }
  if (event.type === "plan") return { plan: event.entries };
  return event.type === "message_closed" ? { status: event.status } : {};
}

/** @param {string} text */
function bounded(text) {
  return text.length > MESSAGE_CHARS
    ? { text: text.slice(-MESSAGE_CHARS / 2), truncated: true }
    : { text };
}
