// How the page stands with the daemon.

import { redraw } from "../lib/redraw.js";
import { explain, hasStatus } from "../net/api.js";

const PAUSE_MS = 100;
const RETRY_MS = 2000;

export const link = {
  /** @type {LinkState} */
  state: "connecting",
  /** Why signing in failed. */
  refusal: "",
  /** @type {Map<unknown, string>} Why reads are failing although the stream is live. */
  troubles: new Map(),
};

/**
 * Makes a function that has `read` run soon. Runs never overlap, calls during one are joined into
 * the next, and a failed one is repeated.
 * @param {() => Promise<void>} read
 */
export function refresher(read) {
  let [isDue, isRunning] = [false, false];
  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    while (isDue && link.state === "live") {
      isDue = false;
      let pause = PAUSE_MS;
      try {
        await read();
        link.troubles.delete(read);
      } catch (error) {
        if (!hasStatus(error, 0)) link.troubles.set(read, explain(error));
        [isDue, pause] = [true, RETRY_MS];
      }
      redraw();
      await new Promise((resume) => setTimeout(resume, pause));
    }
    isRunning = false;
  };
}
