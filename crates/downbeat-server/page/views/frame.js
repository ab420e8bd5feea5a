// What surrounds every view: the navigation, the state of the link, remarks and the dialog.

import { h } from "../lib/dom.js";
import { plural, sentence } from "../lib/format.js";
import { focusSoon } from "../lib/redraw.js";
import { workspace } from "../net/api.js";
import { signOut } from "../net/pass.js";
import { link } from "../state/link.js";
import { openCount } from "../state/questions.js";
import { INBOX, SCHEDULES, SESSIONS, reportAddress, route, sessionAddress } from "../state/route.js";
import { nameOf, sessions } from "../state/sessions.js";
import { store } from "../state/store-fault.js";
import { otherTheme, switchTheme } from "../state/theme.js";
import { showToast, toast, toastError } from "../state/toasts.js";
import { dialog } from "./dialog.js";
import { openNewSession } from "./forms.js";
import { icon, logo } from "./icons.js";
import { inboxView } from "./inbox.js";
import { openShortcuts } from "./keys.js";
import { hint, iconButton } from "./parts.js";
import { raceView } from "./race.js";
import { reportView } from "./report.js";
import { schedulesView } from "./schedules.js";
import { KEEPS_PLACE } from "./scroll.js";
import { sessionView } from "./session.js";
import { sessionsView } from "./sessions.js";
import { trashView } from "./upkeep.js";
import { badge, isAtWork, statusOf } from "./status.js";

const VIEWS = { inbox: inboxView, sessions: sessionsView, session: sessionView, race: raceView, report: reportView, schedules: schedulesView, trash: trashView };
const ACTIVE_SHOWN = 30;
const RECENT_SHOWN = 12;

export function frame() {
  const { view, session } = route();
  return h("div.frame", { class: `in-${view}` },
    h("button.skip", { onclick: () => focusSoon("main h1") }, "Skip to content"),
    sidebar(),
    h("main", null,
      h("div", { role: "status" }, banner()),
      h("div.view", { key: `${view} ${session}`, ...(view === "sessions" && KEEPS_PLACE) }, VIEWS[view]()),
      h("div.toasts", { role: "status" }, toast.text && remark()),
      h("p.unseen-text", { role: "status" }, `${plural(openCount(), "open question")}`),
    ),
    dialog(),
  );
}

function sidebar() {
  const { view } = route();
  const all = sessions.byRecency;
  const active = all.filter(isAtWork).slice(0, ACTIVE_SHOWN);
  const recent = all.filter((session) => session.status === "idle" && !session.parent);
  /** @type {(name: string, label: string, href: string, count: Child) => VNode} */
  const tab = (name, label, href, count) =>
    h("a.tab", { href, "aria-current": view === name ? "page" : null }, icon(name), label, count);
  return h("nav.sidebar", { "aria-label": "Main" },
    h("div.brand", null, logo(), "Downbeat", workspace !== "default" && h("span.chip", null, workspace)),
    h("div.tabs", null,
      tab("inbox", "Inbox", INBOX, openCount() > 0 && h("span.count.urgent", null, openCount())),
      tab("sessions", "Sessions", SESSIONS, sessions.all.size > 0 && h("span.count", null, sessions.all.size)),
      tab("report", "Report", reportAddress(), null),
      tab("schedules", "Schedules", SCHEDULES, null),
      h("button.tab", { onclick: openNewSession }, icon("plus"), "New session", hint("N")),
    ),
    h("div.shelves", null, shelf("Active", active), shelf("Recent", recent.slice(0, RECENT_SHOWN))),
    h("div.tools", null,
      h("span.link-state", { class: link.state }, link.state === "live" ? "Live" : "Connecting"),
      iconButton(otherTheme(), `Switch to the ${otherTheme()} theme`, switchTheme),
      iconButton("keys", "Keyboard shortcuts", openShortcuts),
      iconButton("leave", "Sign out", () => signOut().catch(toastError)),
    ),
  );
}

/**
 * @param {string} title
 * @param {Session[]} shown
 */
function shelf(title, shown) {
  const here = route().session;
  const entries = shown.map((session) => {
    const { id, agent } = session;
    const props = { key: id, href: sessionAddress(id), "aria-current": id === here ? "page" : null };
    return h("a.tab", props, badge(statusOf(session)), h("span.clip", null, nameOf(id)), h("span.aside.clip", null, agent));
  });
  return shown.length > 0 && h("div", null, h("p.label", null, title), entries);
}

function banner() {
  const [trouble] = link.troubles.values();
  if (link.state === "down") {
    return h("p.banner", null, icon("alert"), h("span", null,
      h("strong", null, "Reconnecting to the daemon. "),
      "What you see may be out of date. If it stays away, run ", h("code", null, "downbeat ui"), ".",
    ));
  }
  if (store.fault) {
    return h("p.banner", null, icon("alert"), h("span", null,
      h("strong", null, store.fault.kind === "bad_row" ? "Part of the record cannot be read. " : "New work cannot be stored. "),
      sentence(store.fault.message),
    ));
  }
  return trouble && h("p.banner", null, icon("alert"), `${trouble} Trying again…`);
}

function remark() {
  return h("div.toast", { key: toast.text, class: toast.isError ? "bad" : "good" },
    icon(toast.isError ? "alert" : "done"),
    h("span", null, toast.text),
    iconButton("cross", "Dismiss", () => showToast("")),
  );
}
