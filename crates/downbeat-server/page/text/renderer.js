// Asking the daemon to read Markdown and colour code. What one frame asks for goes in one request.

import { redraw } from "../lib/redraw.js";
import { hasStatus, post } from "../net/api.js";

/** The daemon takes 200 texts and 1 MiB. A character may be three bytes. */
const BATCH_TEXTS = 200;
const BATCH_CHARS = 300_000;
const RETRY_MS = 2000;
/** No reply, or one that says to try later. */
const AWAY = [0, 502, 503, 504];

/** @typedef {{ text: string, [field: string]: unknown }} Request One of the `texts` of `POST /v1/render`. */

/** One request at a time, so that a fast stream makes larger chunks and no more requests. */
export class Renderer {
  /** Whether the daemon did not answer the last request. It is asked again until it does. */
  isAway = false;

  /** @type {{ request: Request, resolve: (reply: any) => void }[]} */
  #waiting = [];
  #isSending = false;

  /**
   * The daemon's reply, or null if it refuses. The page is drawn again after either.
   * @param {Request} request
   * @returns {Promise<any>}
   */
  ask(request) {
    if (!this.#isSending) queueMicrotask(() => this.#sendAll());
    this.#isSending = true;
    return new Promise((resolve) => this.#waiting.push({ request, resolve }));
  }

  async #sendAll() {
    while (this.#waiting.length) {
      const batch = this.#nextBatch();
      const reply = await post(["render"], { texts: batch.map(({ request }) => request) }).catch((error) => error);
      this.isAway = AWAY.some((status) => hasStatus(reply, status));
      redraw();
      if (this.isAway) {
        this.#waiting.push(...batch);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      } else {
        batch.forEach(({ resolve }, place) => resolve(reply.texts?.[place] ?? null));
      }
    }
    this.#isSending = false;
  }

  /** The last go first, since a transcript is read from its end. */
  #nextBatch() {
    let [count, chars] = [0, 0];
    for (const { request } of this.#waiting.slice(-BATCH_TEXTS).reverse()) {
      chars += JSON.stringify(request).length;
      if (count > 0 && chars > BATCH_CHARS) break;
      count += 1;
    }
    return this.#waiting.splice(-count);
  }
}
