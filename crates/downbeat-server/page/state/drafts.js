// What a person has typed and not yet sent. It survives a reload and a restart of the daemon.
//
// The browser's storage holds the only copy, so all tabs show one draft and none overwrites another's.

import { randomId } from "../lib/random.js";
import { redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";
import { ApiError, explain, workspace } from "../net/api.js";

/** @typedef {(requestId: string, prompt: string) => Promise<unknown>} Deliver */

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {string} name */
export function draft(name) {
  const found = drafts.get(name) ?? new Draft(`draft:${workspace}:${name}`);
  drafts.set(name, found);
  return found;
}

export class Draft {
  isSending = false;
  error = "";
  /** @type {File[]} These are too large for that storage, and last as long as the tab. */
  images = [];
  #name;
  /** @type {{ text: string | null, fields: Record<string, string> }} */
  #parsed = { text: null, fields: {} };
  /** @type {{ prompt: string, deliver: Deliver }[]} What the field held at each send that had to wait. */
  #waiting = [];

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
   */
  async send(deliver, prompt = this.get("prompt")) {
    if (this.isSending) return;
    const { images } = this;
    const requestId = this.get("requestId") || randomId();
    const sent = { ...this.#fields, prompt, requestId };
    [this.isSending, this.error] = [true, ""];
    this.#keep({ ...this.#fields, requestId });
    try {
      await deliver(requestId, prompt);
      this.images = this.images.filter((image) => !images.includes(image));
      this.#forget(sent);
    } catch (error) {
      this.error = explain(error);
      this.#waiting = [];
      const isRefused = !(error instanceof ApiError) || (error.status >= 400 && error.status < 500);
      if (isRefused) this.#keep({ ...this.#fields, requestId: "" });
    }
    this.isSending = false;
    redraw();
    const next = this.#waiting.shift();
    if (next) await this.send(next.deliver, next.prompt);
  }

  /**
   * Like `send`. If one is under way, what has been typed since goes after it.
   * @param {Deliver} deliver
   */
  sendInTurn(deliver) {
    const prompt = this.get("prompt");
    if (!this.isSending) this.send(deliver);
    else if (prompt !== this.#waiting.at(-1)?.prompt) this.#waiting.push({ prompt, deliver });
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
    const rest = (/** @type {string} */ text) => (text.startsWith(sent.prompt) ? text.slice(sent.prompt.length) : text);
    const later = Object.entries({ ...this.#fields, prompt: "", requestId: "" }).filter(([name, value]) => value && value !== sent[name]);
    const prompt = rest(this.get("prompt"));
    this.#keep({ ...Object.fromEntries(later), ...(prompt && { prompt }) });
    this.#waiting = this.#waiting.map((one) => ({ ...one, prompt: rest(one.prompt) })).filter((one) => one.prompt.trim());
  }

  /** @param {Record<string, string>} fields */
  #keep(fields) {
    remember(this.#name, Object.keys(fields).length ? JSON.stringify(fields) : null);
    redraw();
  }
}
