// Which view the address names. It lives in the fragment, so the page works under any prefix.

/** @typedef {{ view: "inbox" | "sessions" | "session", session?: string, message?: string, changes?: string }} Route */

/** The address changes before its event comes, and all views must move at one moment. */
let followed = "";

export function takeAddress() {
  followed = location.hash;
}

/** @returns {Route} */
export function route() {
  const [path, query] = followed.split("?");
  const parameters = new URLSearchParams(query);
  const [session, message, changes] = ["id", "message", "changes"].map((name) => parameters.get(name) ?? undefined);
  if (path === "#/session" && session) return { view: "session", session, message, changes };
  return { view: path === "#/sessions" ? "sessions" : "inbox" };
}

export const INBOX = "#/";
export const SESSIONS = "#/sessions";

/**
 * @param {string} id
 * @param {string} [message]
 */
export function sessionAddress(id, message) {
  return `#/session?${new URLSearchParams({ id, ...(message && { message }) })}`;
}

/**
 * @param {string} id
 * @param {string} [turn] By default the changes of all its turns.
 */
export function changesAddress(id, turn = "") {
  return `#/session?${new URLSearchParams({ id, changes: turn })}`;
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}
