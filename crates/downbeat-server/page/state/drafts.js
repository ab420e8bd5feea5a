// What a person has typed and not yet sent. It survives a reload and a restart of the daemon.
//
// The browser's storage holds the only copy, so all tabs show one draft and none overwrites another's.

import { randomId } from "../lib/random.js";
import { redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";
import { ApiError, explain, workspace } from "../net/api.js";

/** @typedef {(requestId: string, prompt: string) => Promise<unknown>} Deliver */
/** @typedef {{ prompt?: string, sendsOnlyText?: boolean }} Sending */

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {string} name */
export function draft(name) {
  const found = drafts.get(name) ?? new Draft(`draft:${workspace}:${name}`);
  drafts.set(name, found);
  return found;
}

/** @type {(start: string, text: string) => string} */
const without = (start, text) => (text.startsWith(start) ? text.slice(start.length) : text);

export class Draft {
  isSending = false;
  error = "";
  /** @type {File[]} These are too large for that storage, and last as long as the tab. */
  images = [];
  #name;
  /** @type {{ text: string | null, fields: Record<string, string> }} */
  #parsed = { text: null, fields: {} };
  /** @type {(Sending & { prompt: string, deliver: Deliver })[]} What the field held at each send that had to wait. */
  #waiting = [];
  /** The start of the field that is being sent. It is empty once the user has changed that. */
  #inFlight = "";

  /** @param {string} name */
  constructor(name) {
    this.#name = name;
  }

  get #fields() {
    const text = recall(this.#name);
    if (text !== this.#parsed.text) this.#parsed = { text, fields: JSON.parse(text ?? "{}") };
    return this.#parsed.fields;
  }

  /**
   * @param {string} field
   * @param {string} [initial]
   */
  get(field, initial = "") {
    return this.#fields[field] ?? initial;
  }

  /**
   * @param {string} field
   * @param {string} value
   */
  set(field, value) {
    this.error = "";
    if (field === "prompt" && !value.startsWith(this.#inFlight)) this.#detachInFlight();
    this.#keep({ ...this.#fields, [field]: value, requestId: "" });
  }

  /** @param {File[]} images */
  setImages(images) {
    this.images = images;
    this.set("requestId", "");
  }

  /** @param {string} why */
  refuse(why) {
    this.error = why;
    redraw();
  }

  /**
   * The props that tie a control to `field`.
   * @param {string} field
   * @param {string} [initial]
   */
  bind(field, initial) {
    /** @param {{ target: HTMLInputElement }} event */
    const oninput = ({ target }) => this.set(field, target.value);
    return { value: this.get(field, initial), oninput };
  }

  /**
   * Sends it, and forgets it only once the daemon has it. Until it is edited it keeps its request
   * id, so sending again after a lost reply does nothing twice.
   * @param {Deliver} deliver
   * @param {Sending} [how]
   */
  async send(deliver, { prompt = this.get("prompt"), sendsOnlyText = false } = {}) {
    if (this.isSending) return;
    const { images } = this;
    const requestId = this.get("requestId") || randomId();
    const picked = sendsOnlyText ? {} : this.#fields;
    this.#inFlight = prompt;
    if (!this.get("prompt").startsWith(prompt)) this.#detachInFlight();
    [this.isSending, this.error] = [true, ""];
    this.#keep({ ...this.#fields, requestId });
    try {
      await deliver(requestId, prompt);
      this.images = this.images.filter((image) => !images.includes(image));
      this.#forget({ ...picked, prompt: this.#inFlight });
    } catch (error) {
      this.error = explain(error);
      this.#putBack([prompt, ...this.#waiting.splice(0).map((one) => one.prompt)]);
      const isRefused = !(error instanceof ApiError) || (error.status >= 400 && error.status < 500);
      if (isRefused) this.#keep({ ...this.#fields, requestId: "" });
    }
    [this.isSending, this.#inFlight] = [false, ""];
    redraw();
    const next = this.#waiting.shift();
    if (next) await this.send(next.deliver, next);
  }

  /**
   * Like `send`. If one is under way, what has been typed since goes after it.
   * @param {Deliver} deliver
   * @param {Sending} [how]
   */
  sendInTurn(deliver, how = {}) {
    const prompt = this.get("prompt");
    if (!this.isSending) this.send(deliver, how);
    else if (prompt !== this.#waiting.at(-1)?.prompt) this.#waiting.push({ ...how, prompt, deliver });
  }

  clear() {
    this.#keep({});
  }

  /** @param {string} sent The start of the prompt, which the daemon now has. */
  forgetText(sent) {
    this.#forget({ prompt: sent });
  }

  /** @param {Record<string, string>} sent What was typed or picked after it stays. */
  #forget(sent) {
    const later = Object.entries({ ...this.#fields, prompt: "", requestId: "" }).filter(([name, value]) => value && value !== sent[name]);
    const prompt = without(sent.prompt, this.get("prompt"));
    this.#keep({ ...Object.fromEntries(later), ...(prompt && { prompt }) });
    this.#dropFromWaiting(sent.prompt);
  }

  /** The field no longer starts with what is being sent, so none of it is to be forgotten. */
  #detachInFlight() {
    this.#dropFromWaiting(this.#inFlight);
    this.#inFlight = "";
  }

  /** @param {string} start */
  #dropFromWaiting(start) {
    this.#waiting = this.#waiting.map((one) => ({ ...one, prompt: without(start, one.prompt) })).filter((one) => one.prompt.trim());
  }

  /** @param {string[]} unsent Those that the field no longer holds go in front of its text. */
  #putBack(unsent) {
    const prompt = unsent.reduceRight((text, one) => (text.includes(one) ? text : `${one}\n${text}`.trimEnd()), this.get("prompt"));
    if (prompt !== this.get("prompt")) this.#keep({ ...this.#fields, prompt, requestId: "" });
  }

  /** @param {Record<string, string>} fields */
  #keep(fields) {
    remember(this.#name, Object.keys(fields).length ? JSON.stringify(fields) : null);
    redraw();
  }
}
