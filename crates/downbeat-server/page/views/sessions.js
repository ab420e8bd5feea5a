// Sessions by state, and search.

import { h } from "../lib/dom.js";
import { ago, cost, plural, projectFolder, projectName, sentence } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { TRASH, sessionAddress } from "../state/route.js";
import { search, searchFor, wordPattern } from "../state/search.js";
import { nameOf, sessions } from "../state/sessions.js";
import { openImport, openNewSession } from "./forms.js";
import { holdText } from "./hold.js";
import { icon } from "./icons.js";
import { empty, hint, loading, section } from "./parts.js";
import { openRace } from "./race.js";
import { GROUPS, groupOf, pill, statusOf } from "./status.js";

const ROWS = 50;
/** @type {Record<string, number>} How many rows each group shows. */
const shownIn = {};

export function sessionsView() {
  const words = search.query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = sessions.byRecency.filter((session) => {
    const text = `${session.name} ${taskOf(session)} ${session.agent} ${session.cwd} ${projectFolder(session)}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const hits = words.length ? search.hits : [];
  const label = "Search sessions and transcripts";
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => searchFor(target.value);
  return h("div.page.list", null,
    h("header", null,
      h("h1", { tabindex: -1 }, "Sessions"),
      h("div.actions", null, h("button.ghost", { onclick: openRace }, "Race…"), h("button.ghost", { onclick: openImport }, "Import…"), h("a.button.ghost", { href: TRASH }, "Trash")),
    ),
    h("div.search", { role: "search" },
      icon("search"),
      h("input", { id: "search", type: "search", value: search.query, "aria-label": label, placeholder: label, oninput }),
      hint("/"),
    ),
    GROUPS.map((title) => group(title, found.filter((session) => groupOf(session) === title))),
    hits.length > 0 && section("In transcripts", hits.length, h("ul.rows", null, hits.map(hitRow))),
    !found.length && !hits.length && nothingFound(words.length > 0),
  );
}

/** @param {Session[]} shown */
export const sessionRows = (shown) => h("ul.rows", null, shown.map(sessionRow));

/**
 * @param {string} title
 * @param {Session[]} members
 */
function group(title, members) {
  const count = shownIn[title] ?? ROWS;
  const showMore = () => {
    shownIn[title] = count + ROWS;
    redraw();
  };
  return members.length > 0 && section(title, members.length,
    sessionRows(members.slice(0, count)),
    members.length > count && h("button.ghost.more", { onclick: showMore }, "Show more"),
  );
}

/** @param {Session} session */
const taskOf = ({ title, task }) => title ?? task ?? "";

/** @param {Session} session */
function sessionRow(session) {
  const { id, name, agent, cwd, parent, queued, usage, goal, hold, earlier_failure, last_event_at } = session;
  return h("li", { key: id },
    h("a.row", { href: sessionAddress(id), "data-item": true },
      h("span.what", null,
        h("span.name.clip", null, name, h("span.task", null, taskOf(session))),
        goal?.status === "paused" && goal.message && h("span.why", null, sentence(goal.message)),
        hold && h("span.why", null, `${holdText(hold)}.`),
        earlier_failure && h("span.why.bad", null, `Turn ${earlier_failure.number} ${earlier_failure.outcome === "failed" ? "failed" : earlier_failure.outcome === "interrupted" ? "was interrupted" : "left its goal unmet"} earlier.`),
        h("span.meta", null,
          h("span", null, agent),
          h("span.clip", { title: cwd }, parent ? `child of ${nameOf(parent)}` : projectName(session)),
          session.worktree && h("span", null, "worktree"),
          goal?.check && goal.status === "active" && h("span", null, `round ${goal.rounds}`),
          queued > 0 && h("span", null, `${queued} queued`),
        ),
      ),
      pill(statusOf(session)),
      h("span.figure", null, cost(usage)),
      h("time.figure", { datetime: last_event_at }, ago(last_event_at)),
    ),
  );
}

/** @param {SearchHit} hit */
function hitRow({ session, session_name, message, snippet, at }) {
  const pattern = wordPattern(search.answered);
  const parts = pattern ? snippet.split(pattern) : [snippet];
  return h("li", { key: `${session} ${message}` },
    h("a.row", { href: sessionAddress(session, message), "data-item": true },
      h("span.what", null,
        h("span.name.clip", null, session_name),
        h("span.snippet", null, parts.map((part, place) => (place % 2 ? h("mark", null, part) : part))),
      ),
      h("time.figure", { datetime: at }, ago(at)),
    ),
  );
}

/** @param {boolean} isSearching */
function nothingFound(isSearching) {
  if (!sessions.isLoaded || (isSearching && search.answered !== search.query)) return loading();
  if (isSearching) {
    const searched = plural(sessions.all.size, "session");
    return empty(icon("search"), "No match", `Nothing in ${searched} holds all of those words. Try fewer, or the starts of words.`);
  }
  const start = h("button.primary", { onclick: openNewSession }, icon("plus"), "New session");
  return empty(icon("sessions"), "No sessions yet", "Sessions from the terminal, an editor and this page all appear here.", start);
}
