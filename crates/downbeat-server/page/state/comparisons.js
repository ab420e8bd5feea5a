// The lines that a tool call's diff changes. The daemon works them out, once for each diff.

import { redraw } from "../lib/redraw.js";
import { explain, hasStatus, post } from "../net/api.js";

/** A browser opens six connections to a host, and an answer must not wait for one. */
const AT_ONCE = 2;
const RETRY_MS = 2000;

/** @typedef {{ found?: Comparison, error?: string, retryAt?: number }} Progress */

/** @type {WeakMap<Diff, Progress>} */
const known = new WeakMap();
/** @type {Diff[]} The last is taken first, since a transcript is read from its end. */
const waiting = [];
let running = 0;

/**
 * What is known of `diff` so far. The page is drawn again when there is more.
 * @param {Diff} diff
 * @returns {Progress}
 */
export function comparisonOf(diff) {
  const progress = known.get(diff);
  if (progress && Date.now() < (progress.retryAt ?? Infinity)) return progress;
  const asked = { error: progress?.error, retryAt: Infinity };
  known.set(diff, asked);
  waiting.push(diff);
  compareWaiting();
  return asked;
}

async function compareWaiting() {
  if (running === AT_ONCE) return;
  running += 1;
  for (let diff = waiting.pop(); diff; diff = waiting.pop()) {
    try {
      known.set(diff, { found: await post(["compare"], { old_text: diff.old_text ?? "", new_text: diff.new_text }) });
    } catch (error) {
      known.set(diff, { error: explain(error), retryAt: hasStatus(error, 0) ? Date.now() + RETRY_MS : undefined });
    }
    redraw();
  }
  running -= 1;
}
