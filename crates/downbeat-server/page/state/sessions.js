// Every session of the workspace. An event only marks its session as stale, and the daemon says
// what state that is in now, so none of its rules is repeated here.

import { get, hasStatus } from "../net/api.js";
import { refresher } from "./link.js";
import { route } from "./route.js";

const PAGE = 1000;
/** With more stale sessions than this, reading the list is quicker. */
const READ_SINGLY = 24;
/** A session with no name gets this much of its id as one. */
const UNNAMED_CHARS = 8;
const CHANGES = /^(session|turn|queue|interaction|cancel|usage|goal|race|options|operation_failed|agent_changed)/;

export const sessions = {
  /** @type {Map<string, Session>} */
  all: new Map(),
  /** @type {Session[]} The last used first. Output does not count, or it would never hold still. */
  byRecency: [],
  isLoaded: false,
};

/** @type {Set<string>} */
const stale = new Set();
let isAllStale = true;

const refresh = refresher(async () => {
  const ids = [...stale];
  const readsAll = isAllStale || ids.length > READ_SINGLY;
  stale.clear();
  isAllStale = false;
  try {
    await (readsAll ? readAll() : Promise.all(ids.map(readOne)));
  } catch (error) {
    isAllStale = true;
    throw error;
  }
  sessions.byRecency = [...sessions.all.values()].sort(
    (one, other) => Date.parse(other.updated_at) - Date.parse(one.updated_at),
  );
});

async function readAll() {
  const all = new Map();
  for (let after; ; ) {
    /** @type {Session[]} */
    const page = await get(["sessions"], { limit: PAGE, after });
    for (const session of page) all.set(session.id, session);
    after = page.at(-1)?.id;
    if (!after) break;
  }
  Object.assign(sessions, { all, isLoaded: true });
  reloadBranch();
}

/** A list has the branch that a worktree was made on. The one on screen is read for its present one. */
export function reloadBranch() {
  const shown = sessions.all.get(route().session ?? "");
  if (!shown?.worktree) return;
  stale.add(shown.id);
  refresh();
}

/** @param {string} id */
async function readOne(id) {
  try {
    sessions.all.set(id, await get(["sessions", id], { turns: false }));
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    sessions.all.delete(id);
  }
}

export function reloadSessions() {
  isAllStale = true;
  refresh();
}

/** @param {LogEvent} event */
export function noteSessionEvent(event) {
  const known = sessions.all.get(event.session);
  if (known) known.last_event_at = event.at;
  if (!CHANGES.test(event.type) && event.kind !== "land") return;
  stale.add(event.session);
  const parent = event.type === "session_removed" ? known?.parent : event.parent?.session;
  if (parent) stale.add(parent);
  refresh();
}

/**
 * What to call a session. One that nobody named goes by its task, not by the start of its id.
 * @param {string} id
 */
export function nameOf(id) {
  const session = sessions.all.get(id);
  if (!session) return "session";
  const { name, title, task, child_kind } = session;
  const isUnnamed = name.length >= UNNAMED_CHARS && id.startsWith(name);
  return (isUnnamed && (title || task || (child_kind === "native" && "Sub-agent"))) || name;
}

/**
 * Whether the turn that a child belongs to has ended. Nothing more can start in it then.
 * @param {Session} session
 */
export const hasFinished = ({ parent, parent_turn }) => parent !== null && sessions.all.get(parent)?.active_turn !== parent_turn;

/** @param {Session} session */
export const takesPrompts = (session) => session.child_kind !== "native" && !hasFinished(session);

/**
 * The session `id` if it takes prompts, or else the nearest above it that does.
 * @type {(id: string) => Session | undefined}
 */
export function promptTaker(id) {
  const session = sessions.all.get(id);
  return !session || takesPrompts(session) ? session : promptTaker(session.parent ?? "");
}

/**
 * The sessions below `top`, each before its children.
 * @param {Session} top
 * @returns {{ session: Session, depth: number }[]}
 */
export function below(top, depth = 0) {
  return top.children.flatMap((id) => {
    const session = sessions.all.get(id);
    return session ? [{ session, depth }, ...below(session, depth + 1)] : [];
  });
}
