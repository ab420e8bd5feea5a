// Calls to the daemon.

import { sentence } from "../lib/format.js";
import { recall } from "../lib/storage.js";

/** The name under which the page's half of its pass is stored. */
export const KEY = "key";
export const workspace = new URLSearchParams(location.search).get("workspace") || "default";

const UNREACHABLE = "The daemon did not answer. Try again once it is back.";

/** Fires `signed_out` when the daemon no longer takes this browser's pass. */
export const passEvents = new EventTarget();

/** Fires `failed` when a call fails through a fault of the daemon's. */
export const faultEvents = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no reply came, in which case the call may have had its effect.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/**
 * Whether the daemon's own words for `error` hold `phrase`.
 * @type {(error: unknown, phrase: RegExp) => boolean}
 */
export const says = (error, phrase) => error instanceof ApiError && phrase.test(error.message);

/** @param {unknown} error */
export const explain = (error) => sentence(error instanceof Error ? error.message : String(error));

/**
 * @param {string} method
 * @param {string[]} path Its parts below `/v1`.
 * @param {{ query?: Record<string, unknown>, body?: object, headers?: Record<string, string> }} [options]
 * @returns {Promise<any>}
 */
export async function call(method, path, { query, body, headers } = {}) {
  const url = new URL(`../v1/${path.map(encodeURIComponent).join("/")}`, import.meta.url);
  for (const [name, value] of Object.entries({ workspace, ...query })) {
    for (const one of [value ?? []].flat()) url.searchParams.append(name, String(one));
  }
  const response = await fetch(url, {
    method,
    cache: "no-store",
    headers: { "content-type": "application/json", "downbeat-key": recall(KEY) ?? "", ...headers },
    body: JSON.stringify(body),
  }).catch(() => null);
  if (response?.status === 204) return null;
  if (response?.status === 401 && path[0] !== "sign-in") passEvents.dispatchEvent(new Event("signed_out"));
  if (response && response.status >= 500) faultEvents.dispatchEvent(new Event("failed"));
  // A proxy's own error page is no JSON.
  const reply = await response?.json().catch(() => null);
  if (!response || !reply) throw new ApiError(0, UNREACHABLE);
  if (!response.ok) throw new ApiError(response.status, reply.error?.message ?? UNREACHABLE);
  return reply;
}

/**
 * @param {string[]} path
 * @param {Record<string, unknown>} [query]
 */
export const get = (path, query) => call("GET", path, { query });

/**
 * @param {string[]} path
 * @param {object} [body]
 * @param {string} [requestId] With the same one, a repeat does nothing twice.
 */
export function post(path, body, requestId) {
  return call("POST", path, { body, headers: requestId ? { "idempotency-key": requestId } : {} });
}
