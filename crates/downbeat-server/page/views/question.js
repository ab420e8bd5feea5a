// A question with exactly what it is about, and the ways to answer it.

import { h } from "../lib/dom.js";
import { ago, projectName } from "../lib/format.js";
import { focusSoon, redraw } from "../lib/redraw.js";
import { draft } from "../state/drafts.js";
import { answer, isOwn, questions } from "../state/questions.js";
import { sessionAddress } from "../state/route.js";
import { nameOf, sessions } from "../state/sessions.js";
import { markdown } from "../text/markdown.js";
import { exact } from "../text/plain.js";
import { formFields, formValues } from "./fields.js";
import { icon } from "./icons.js";
import { hint, problem, submitting } from "./parts.js";
import { toolRequest } from "./tool.js";

/** @typedef {import("../state/questions.js").Question} Question */

/** @type {Record<string, string>} */
const WISHES = {
  execute: "Run this command?",
  edit: "Make this change?",
  delete: "Delete this?",
  move: "Move this?",
  read: "Read this?",
  search: "Run this search?",
  fetch: "Fetch this?",
};
/** The narrow answers come first, wherever the agent put them. */
const ORDER = ["allow_once", "reject_once", "allow_always", "reject_always", "other"];

/**
 * @param {Question} question
 * @param {boolean} isCurrent Whether the keys answer this one.
 */
export function questionCard(question, isCurrent) {
  const { asked, closed } = question;
  const session = sessions.all.get(asked.session);
  const props = {
    key: asked.id,
    id: `question-${asked.id}`,
    class: `${closed ? "closed" : "open"} ${isCurrent ? "current" : ""}`,
    tabindex: -1,
    "data-item": true,
    "aria-label": `Question from ${nameOf(asked.session)}`,
    onfocus: () => select(question),
    onclick: () => select(question),
    onkeyup: () => select(question),
  };
  return h("article.question.card", props,
    h("header", null,
      h("span.mark", null, icon(asked.kind === "plan" ? "plan" : (asked.tool?.kind ?? "unknown"))),
      h("div", null,
        h("h2", null, wish(asked)),
        h("p.meta", null,
          h("a", { href: sessionAddress(asked.session) }, nameOf(asked.session)),
          session && [h("span", null, session.agent), h("span.clip", { title: session.cwd }, projectName(session))],
        ),
      ),
      h("time", { datetime: asked.created_at }, ago(asked.created_at)),
    ),
    h("div.subject", null, subject(asked)),
    asked.schema && !closed ? form(question) : h("div.choices", null, closed ? verdict(question) : choices(question)),
    !closed && question.isExplaining && explanation(question),
  );
}

/** @param {Question} question */
export function questionReceipt(question) {
  const { id, session, tool, title } = question.asked;
  return h("li", { key: id },
    h("a.row.receipt", { href: sessionAddress(session) },
      h("span.what", null, h("span.name.clip", null, nameOf(session)), h("code.clip", null, tool?.command ?? title)),
      verdict(question),
    ),
  );
}

/** @param {Question} question */
function select({ asked }) {
  questions.selected = asked.id;
  redraw();
}

/** @param {Interaction} asked */
function wish({ kind, tool }) {
  if (kind === "plan") return "Go ahead with this plan?";
  if (kind === "question") return "The agent has a question";
  return WISHES[tool?.kind ?? ""] ?? "Use this tool?";
}

/** @param {Interaction} asked */
function subject({ kind, title, tool, schema }) {
  if (schema) return h("p.verbatim", null, title);
  const { plan } = Object(tool?.input);
  if (kind === "plan" && typeof plan === "string") return markdown(plan);
  return [title !== tool?.command && h("p", null, exact(title)), tool && toolRequest(tool)];
}

/** @param {Question} question */
function choices(question) {
  const { options, kind } = question.asked;
  const offered = [...options];
  if (!options.length && kind !== "question") offered.push({ id: "allow", name: "Allow", kind: "allow_once" });
  if (!options.some((option) => option.kind === "reject_once")) {
    offered.push({ id: "deny", name: "Deny", kind: "reject_once" });
  }
  offered.sort((one, other) => ORDER.indexOf(one.kind) - ORDER.indexOf(other.kind));
  const buttons = offered.map((option, place) => {
    const isFirstOfKind = offered[place - 1]?.kind !== option.kind;
    const letter = isFirstOfKind && { allow_once: "a", reject_once: "d" }[option.kind];
    const key = letter || String(place + 1);
    const onclick = () => respond(question, option.id);
    const props = { class: key === "a" && "primary", "data-key": key, "aria-disabled": question.isBusy, onclick };
    return h("button", props, option.name, hint(key.toUpperCase()));
  });
  const explain = () => {
    question.isExplaining = !question.isExplaining;
    focusSoon(`[id="question-${question.asked.id}"] input`);
  };
  const props = { "data-key": "m", "aria-expanded": Boolean(question.isExplaining), onclick: explain };
  return [buttons, h("button.ghost", props, takesText(question) ? "Answer…" : "Deny and say why…", hint("M"))];
}

/** @param {Question} question */
function form(question) {
  const busy = { "aria-disabled": question.isBusy };
  const decline = () => respond(question, "deny");
  return h("form.fields", submitting(() => respond(question, "allow", { data: formValues(question) })),
    formFields(question),
    question.problem && problem(question.problem),
    h("div.choices", null,
      h("button.primary", busy, "Send"),
      h("button", { ...busy, type: "button", "data-key": "d", onclick: decline }, "Decline", hint("D")),
    ),
  );
}

/** @param {Question} question */
const takesText = ({ asked }) => asked.kind === "question" && !asked.options.length;

/** @param {Question} question */
function explanation(question) {
  const typed = draft(`question:${question.asked.id}`);
  const label = takesText(question) ? "Your answer" : "What should the agent do instead?";
  const denial = question.asked.options.find(({ kind }) => kind === "reject_once")?.id ?? "deny";
  const send = async () => {
    const text = typed.get("text");
    await (takesText(question) ? respond(question, text) : respond(question, denial, { message: text }));
    if (question.closed) typed.clear();
  };
  return h("form.explanation", submitting(send),
    h("input", { ...typed.bind("text"), required: true, "aria-label": label, placeholder: label }),
    h("button", null, takesText(question) ? "Send" : "Deny and send"),
  );
}

/**
 * The buttons are about to go, so the card takes the focus.
 * @param {Question} question
 * @param {string} choice
 * @param {Parameters<typeof answer>[2]} [rest]
 */
function respond(question, choice, rest) {
  document.getElementById(`question-${question.asked.id}`)?.focus({ preventScroll: true });
  return answer(question, choice, rest);
}

/** @param {Question} question */
function verdict(question) {
  const { status, answer: won } = question.closed ?? {};
  if (status !== "answered") {
    return h("span.verdict.calm", null, icon("info"), "The agent no longer waits for this");
  }
  const isDenial = won?.action === "deny";
  const option = question.asked.options.find(({ id }) => id === won?.option);
  const words = question.asked.schema ? { deny: "Decline", approve: "" } : { deny: "Deny", approve: "Allow" };
  const choice = option?.name ?? (won?.action && words[won.action]);
  const who = isOwn(question) ? "You answered" : "Answered elsewhere";
  return h("span.verdict", { class: isDenial ? "bad" : "good" },
    icon(isDenial ? "cross" : "check"),
    choice ? `${who}: ${choice}` : who,
  );
}
