// Comments on lines, until they are sent to the agent as one prompt.
//
// Invariant: the same comments are never sent twice. They live in the browser's storage, which all
// tabs read, together with a request id that changes only when they are edited.

import { randomId } from "../lib/random.js";
import { redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";
import { explain, post, workspace } from "../net/api.js";

const QUOTE_CHARS = 300;

/** @typedef {{ path: string, isRemoved: boolean, number: number, quote: string }} Place */
/** @typedef {Place & { id: string, text: string }} LineComment */
/** @typedef {{ lines: LineComment[], note: string, requestId: string }} Stored */

/** @type {Map<string, Comments>} */
const bySession = new Map();

/** @param {string} session */
export function commentsOn(session) {
  const found = bySession.get(session) ?? new Comments(session);
  bySession.set(session, found);
  return found;
}

/**
 * @param {string} path
 * @param {HunkLine} line
 * @returns {Place}
 */
export function placeOf(path, line) {
  // Half of a surrogate pair is no text, and the daemon would refuse it.
  const quote = line.text.slice(0, QUOTE_CHARS).replace(/\p{Cs}$/u, "");
  return { path, isRemoved: !line.new, number: line.new ?? line.old ?? 0, quote };
}

/**
 * The text counts too, so that a comment never shows under a line that has taken its number.
 * @param {Place} one
 * @param {Place} other
 */
export function isSamePlace(one, other) {
  return one.number === other.number && one.isRemoved === other.isRemoved && one.path === other.path && one.quote === other.quote;
}

/** @param {Place} place */
export const lineName = ({ isRemoved, number }) => `${isRemoved ? "removed line" : "line"} ${number}`;

export class Comments {
  isSending = false;
  error = "";
  #session;
  #name;

  /** @param {string} session */
  constructor(session) {
    this.#session = session;
    this.#name = `comments:${workspace}:${session}`;
  }

  /** @returns {Stored} */
  read() {
    return { lines: [], note: "", requestId: "", ...JSON.parse(recall(this.#name) ?? "{}") };
  }

  /** How many have any text, with the note on the whole. */
  count() {
    const { lines, note } = this.read();
    return [...lines.map(({ text }) => text), note].filter((text) => text.trim()).length;
  }

  /**
   * The id of the comment at `place`, which is begun if there is none. Empty ones elsewhere go.
   * @param {Place} place
   */
  begin(place) {
    const stored = this.read();
    const found = stored.lines.find((comment) => isSamePlace(comment, place));
    if (found) return found.id;
    const id = randomId();
    const written = stored.lines.filter(({ text }) => text);
    this.#keep({ ...stored, lines: [...written, { ...place, id, text: "" }] });
    return id;
  }

  /**
   * @param {string} id
   * @param {string} text
   */
  write(id, text) {
    this.#edit({ lines: this.read().lines.map((comment) => (comment.id === id ? { ...comment, text } : comment)) });
  }

  /** @param {string} id */
  remove(id) {
    this.#edit({ lines: this.read().lines.filter((comment) => comment.id !== id) });
  }

  /** @param {string} note */
  writeNote(note) {
    this.#edit({ note });
  }

  /** Sends them all, and says whether the daemon has them. What is written meanwhile stays. */
  async send() {
    if (this.isSending || !this.count()) return false;
    const sent = this.read();
    this.isSending = true;
    this.error = "";
    redraw();
    try {
      await post(["sessions", this.#session, "turns"], { prompt: promptOf(sent) }, sent.requestId);
      const { lines, note } = this.read();
      const isUnsent = (/** @type {LineComment} */ now) => !sent.lines.some(({ id, text }) => id === now.id && text === now.text);
      this.#edit({ lines: lines.filter(isUnsent), note: note === sent.note ? "" : note });
    } catch (error) {
      this.error = explain(error);
    }
    this.isSending = false;
    redraw();
    return !this.error;
  }

  /** @param {Partial<Stored>} change */
  #edit(change) {
    const before = this.read();
    const after = { ...before, ...change };
    this.error = "";
    this.#keep(promptOf(after) === promptOf(before) ? after : { ...after, requestId: randomId() });
  }

  /** @param {Stored} stored */
  #keep(stored) {
    remember(this.#name, stored.lines.length || stored.note ? JSON.stringify(stored) : null);
    redraw();
  }
}

/** @param {Stored} stored */
function promptOf({ lines, note }) {
  const written = lines.filter(({ text }) => text.trim());
  written.sort((one, other) => one.path.localeCompare(other.path) || one.number - other.number);
  const parts = written.map((comment) => {
    const path = /\p{Cc}/u.test(comment.path) ? JSON.stringify(comment.path) : comment.path;
    return `${path}, ${lineName(comment)}:\n> ${comment.quote}\n${comment.text.trim()}`;
  });
  return ["I reviewed your changes. Please address these comments.", ...parts, note.trim()].filter(Boolean).join("\n\n");
}
