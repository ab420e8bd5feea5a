// What a person has typed and not yet sent. It survives a reload and a restart of the daemon.

import { randomId } from "../lib/random.js";
import { redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";
import { ApiError, explain, workspace } from "../net/api.js";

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
  #name;
  /** @type {Record<string, string>} */
  #fields;

  /** @param {string} name */
  constructor(name) {
    this.#name = name;
    this.#fields = JSON.parse(recall(name) ?? "{}");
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
   * @param {(requestId: string, mayHaveArrived: boolean) => Promise<unknown>} deliver
   */
  async send(deliver) {
    if (this.isSending) return;
    const mayHaveArrived = this.get("requestId") !== "";
    const sent = { ...this.#fields, requestId: this.get("requestId") || randomId() };
    [this.isSending, this.error] = [true, ""];
    this.#keep(sent);
    try {
      await deliver(sent.requestId, mayHaveArrived);
      this.#forget(sent);
    } catch (error) {
      this.error = explain(error);
      const isRefused = !(error instanceof ApiError) || (error.status >= 400 && error.status < 500);
      if (isRefused) this.#keep({ ...this.#fields, requestId: "" });
    }
    this.isSending = false;
    redraw();
  }

  clear() {
    this.#keep({});
  }

  /** @param {Record<string, string>} sent What was typed after it stays. */
  #forget(sent) {
    const prompt = this.get("prompt");
    const isAddedTo = prompt.startsWith(sent.prompt ?? "");
    const rest = isAddedTo ? prompt.slice(sent.prompt?.length ?? 0) : prompt;
    this.#keep(rest ? { prompt: rest } : {});
  }

  /** @param {Record<string, string>} fields */
  #keep(fields) {
    this.#fields = fields;
    remember(this.#name, Object.keys(fields).length ? JSON.stringify(fields) : null);
    redraw();
  }
}
