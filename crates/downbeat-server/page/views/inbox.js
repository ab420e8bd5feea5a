// Every open question, and what is going on meanwhile.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { openCount, questions } from "../state/questions.js";
import { sessions } from "../state/sessions.js";
import { openNewSession } from "./forms.js";
import { icon, logo } from "./icons.js";
import { empty, loading, section } from "./parts.js";
import { questionCard, questionReceipt } from "./question.js";
import { sessionRows } from "./sessions.js";
import { groupOf } from "./status.js";

const ROWS = 50;

export function inboxView() {
  const isLoaded = questions.isLoaded && sessions.isLoaded;
  const shown = [...questions.shown.values()];
  const working = sessions.byRecency.filter((session) => groupOf(session) === "Working");
  const paused = sessions.byRecency.filter(({ goal }) => goal?.status === "paused");
  const summary = `${plural(openCount(), "open question")} · ${working.length} working`;
  return h("div.page.inbox", null,
    h("header", null, h("h1", { tabindex: -1 }, "Inbox"), isLoaded && h("p", null, summary)),
    isLoaded ? shown.length + paused.length === 0 && nothingOpen() : loading(),
    h("div.questions", null, shown.map(questionCard)),
    paused.length > 0 && section("Paused", paused.length, sessionRows(paused.slice(0, ROWS))),
    working.length > 0 && section("Working", working.length, sessionRows(working.slice(0, ROWS))),
    questions.recent.length > 0 &&
      section("Just closed", null, h("ul.rows", null, questions.recent.map(questionReceipt))),
  );
}

function nothingOpen() {
  if (sessions.all.size) {
    return empty(icon("check"), "Nothing needs you", "When an agent asks for permission, its question appears here.");
  }
  return empty(
    logo(),
    "Start your first session",
    ["Give an agent a task here, or with ", h("code", null, "downbeat run"), " in a terminal. It keeps working when you close this tab."],
    h("button.primary", { onclick: openNewSession }, icon("plus"), "New session"),
  );
}
