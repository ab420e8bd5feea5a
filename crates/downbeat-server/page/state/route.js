// Which view the address names. It lives in the fragment, so the page works under any prefix.

/**
 * @typedef {object} Route
 * @property {"inbox" | "sessions" | "session" | "race" | "report" | "schedules" | "trash"} view
 * @property {string} [session]
 * @property {string} [message]
 * @property {string} [changes]
 * @property {string} [entrant] Any session of a race.
 * @property {string} [period] How far back a report goes.
 */

const USUAL_PERIOD = "24h";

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
  if (path === "#/race" && session) return { view: "race", entrant: session };
  if (path === "#/report") return { view: "report", period: parameters.get("since") ?? USUAL_PERIOD };
  if (path === SCHEDULES) return { view: "schedules" };
  if (path === TRASH) return { view: "trash" };
  return { view: path === "#/sessions" ? "sessions" : "inbox" };
}

export const INBOX = "#/";
export const SESSIONS = "#/sessions";
export const SCHEDULES = "#/schedules";
export const TRASH = "#/trash";

export const reportAddress = (since = USUAL_PERIOD) => `#/report?${new URLSearchParams({ since })}`;

/** @param {string} id Any entrant. */
export const raceAddress = (id) => `#/race?${new URLSearchParams({ id })}`;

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
