import { setTimeout } from "node:timers/promises";

/** Generous, so that a loaded machine fails no test. */
export const PATIENCE_MS = 120_000;

/**
 * Waits until `look` finds something, and returns that.
 * @template T
 * @param {string} what
 * @param {() => T} look
 * @returns {Promise<Exclude<NonNullable<Awaited<T>>, false>>}
 */
export async function until(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await setTimeout(20)) {
    const found = await look();
    if (found) return /** @type {any} */ (found);
  }
  throw new Error(`gave up waiting until ${what}`);
}
