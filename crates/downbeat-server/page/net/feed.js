// A tab's end of the event stream.

import { follow } from "./stream.js";

/** A worker outlives an upgrade of the daemon, so its name changes with what it sends. */
const WORKER_NAME = "events-1";

/**
 * @param {string} key
 * @param {(news: News) => void} tell
 */
export function subscribe(key, tell) {
  if (!("SharedWorker" in globalThis)) return followWhileVisible(key, tell);
  const worker = new SharedWorker(workerAddress(), { type: "module", name: WORKER_NAME });
  worker.onerror = () => followWhileVisible(key, tell);
  worker.port.onmessage = ({ data }) => tell(data);
  const [join, leave] = [key, null].map((message) => () => worker.port.postMessage(message));
  // Events must not pile up for a tab that cannot run.
  addEventListener("pagehide", leave);
  document.addEventListener("freeze", leave);
  addEventListener("pageshow", (event) => event.persisted && join());
  document.addEventListener("resume", join);
  join();
}

/**
 * Some phones have no shared workers. They show one tab at a time, so only that one follows.
 * @param {string} key
 * @param {(news: News) => void} tell
 */
function followWhileVisible(key, tell) {
  let stop = () => {};
  const adjust = () => {
    stop();
    if (!document.hidden) stop = follow(key, tell);
  };
  document.addEventListener("visibilitychange", adjust);
  adjust();
}

/** @returns {string} The one script address that the content security policy lets through. */
function workerAddress() {
  const address = new URL("worker.js", import.meta.url).href;
  const { trustedTypes } = /** @type {any} */ (globalThis);
  const policy = trustedTypes?.createPolicy("worker", { createScriptURL: () => address });
  return policy?.createScriptURL("") ?? address;
}
