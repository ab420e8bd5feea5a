// An agent's Markdown. The daemon reads it, and until it has, the text is shown as it is.
//
// Invariant: of a text that is streaming, only what is new is sent. Blocks that have settled keep
// their identity, so they are not drawn again. At its end the text is read once as a whole, which
// finds the links that were defined after their use.

import { h, markProvisional } from "../lib/dom.js";
import { blockViews } from "./blocks.js";
import { Renderer } from "./renderer.js";

/** More than a transcript shows at once. */
const KEPT_TEXTS = 600;

const renderer = new Renderer();
/** @type {Map<string, Reading>} The one that was used last is last. */
const readings = new Map();

/**
 * @param {string} text
 * @param {{ id: string, status: string }} [message] Where the text is from, if it may grow.
 */
export function markdown(text, message) {
  const reading = readingOf(message?.id ?? text, text);
  if (!reading.catchUp(text, message?.status === "open")) markProvisional();
  // The daemon is never more than a moment behind, and its blocks should not flicker meanwhile.
  const rest = (!reading.text || reading.isRefused || renderer.isAway) && text.slice(reading.text.length);
  return h("div.prose", null, blockViews(reading.blocks), rest && h("p.unread", { key: "unread" }, rest));
}

/**
 * @param {string} key
 * @param {string} text
 */
function readingOf(key, text) {
  const known = readings.get(key);
  const reading = known && text.startsWith(known.text) ? known : new Reading();
  readings.delete(key);
  readings.set(key, reading);
  if (readings.size > KEPT_TEXTS) {
    const [oldest] = readings.keys();
    readings.delete(oldest);
  }
  return reading;
}

class Reading {
  /** The text that `blocks` show. */
  text = "";
  /** @type {Block[]} */
  blocks = [];
  isRefused = false;

  #isWhole = false;
  #isAsking = false;
  /** @type {{ length: number, settled: Block[], stream?: object }} How far the stream has got. */
  #streamed = { length: 0, settled: [] };

  /**
   * Asks for what is missing, and returns whether nothing is.
   * @param {string} text
   * @param {boolean} mayGrow
   */
  catchUp(text, mayGrow) {
    if (this.isRefused || (text.length === this.text.length && (mayGrow || this.#isWhole))) return true;
    if (!this.#isAsking) this.#ask(text, mayGrow);
    return false;
  }

  /**
   * @param {string} text
   * @param {boolean} mayGrow
   */
  async #ask(text, mayGrow) {
    const { length, settled, stream } = this.#streamed;
    this.#isAsking = true;
    const reply = await renderer.ask(mayGrow ? { type: "chunk", text: text.slice(length), stream } : { type: "markdown", text });
    this.#isAsking = false;
    this.isRefused = !reply;
    if (!reply) return;
    if (mayGrow) this.#streamed = { length: text.length, settled: joined(settled, reply.settled), stream: reply.stream };
    this.blocks = mayGrow ? joined(this.#streamed.settled, reply.open) : reply.blocks;
    this.text = text;
    this.#isWhole = !mayGrow;
  }
}

/**
 * `pieces` after `parts`, where a piece that continues becomes one with the part before it.
 * @template {Block | ListItem} T
 * @param {T[]} parts
 * @param {T[]} pieces
 * @returns {T[]}
 */
function joined(parts, pieces) {
  const all = [...parts];
  for (const piece of /** @type {any[]} */ (pieces)) {
    const last = /** @type {any} */ (all.at(-1));
    if (!piece.continues || !last || last.type !== piece.type) {
      all.push(piece);
      continue;
    }
    const field = ["lines", "rows", "items", "blocks"].find((name) => name in piece) ?? "";
    all[all.length - 1] = { ...last, [field]: joined(last[field], piece[field]) };
  }
  return all;
}
