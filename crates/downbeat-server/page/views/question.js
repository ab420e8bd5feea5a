// A question with exactly what it is about, and the ways to answer it.

import { h } from "../lib/dom.js";
import { ago, projectName } from "../lib/format.js";
import { focusSoon } from "../lib/redraw.js";
import { GUARDED, SUBJECT, isOutlined } from "../state/aim.js";
import { answer, cardId, isOwn } from "../state/questions.js";
import { sessionAddress } from "../state/route.js";
import { nameOf, sessions } from "../state/sessions.js";
import { exact } from "../text/plain.js";
import { copyButton } from "./copy.js";
import { messageForm, showsMessage, takesText } from "./denial.js";
import { formFields, formValues } from "./fields.js";
import { icon } from "./icons.js";
import { hint, problem, source, submitting } from "./parts.js";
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

/** @param {Question} question */
export function questionCard(question) {
  const { asked, closed, height } = question;
  const session = sessions.all.get(asked.session);
  const id = cardId(question);
  const props = {
    ...SUBJECT,
    key: id,
    id,
    class: [closed ? "closed" : "open", isOutlined(id) && "current", isOwn(question) && "own"].filter(Boolean).join(" "),
    vars: { height: `${height ?? 0}px` },
    tabindex: -1,
    "data-item": true,
    "aria-label": `Question from ${nameOf(asked.session)}`,
  };
  const copied = asked.tool?.command ?? planOf(asked);
  return h("article.question.card", props,
    h("header", null,
      h("span.mark", null, icon(asked.kind === "plan" ? "plan" : (asked.tool?.kind ?? "unknown"))),
      h("div", null,
        h("h2", null, wish(asked)),
        h("p.meta", null,
          h("a.clip", { href: sessionAddress(asked.session) }, nameOf(asked.session)),
          session?.parent && h("span.clip", null, `${session.child_kind === "native" ? "sub-agent" : "child"} of ${nameOf(session.parent)}`),
          session && [h("span", null, session.agent), h("span.clip", { title: session.cwd }, projectName(session))],
        ),
      ),
      h("time", { datetime: asked.created_at }, ago(asked.created_at)),
      !closed && copied && copyButton(asked.kind === "plan" ? "Copy the plan" : "Copy the command", copied),
    ),
    h("div.subject", null, subject(asked)),
    asked.schema && !closed ? form(question) : h("div.choices", null, closed ? verdict(question) : choices(question)),
    showsMessage(question) && messageForm(question),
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

/** @param {Interaction} asked */
function wish({ kind, tool }) {
  if (kind === "plan") return "Go ahead with this plan?";
  if (kind === "question") return "The agent has a question";
  return WISHES[tool?.kind ?? ""] ?? "Use this tool?";
}

/** @param {Interaction} asked */
function planOf({ kind, tool }) {
  const { plan } = Object(tool?.input);
  return kind === "plan" && typeof plan === "string" ? plan : undefined;
}

/** @param {Interaction} asked */
function subject(asked) {
  const { title, tool, schema } = asked;
  if (schema) return h("p.verbatim", null, exact(title));
  const plan = planOf(asked);
  if (plan !== undefined) return source(plan);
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
    // While a denial is being written, a letter is part of that.
    const props = { ...GUARDED, class: key === "a" && "primary", "data-key": showsMessage(question) ? null : key };
    return h("button", { ...props, onclick: () => answer(question, option.id) }, exact(option.name), hint(key.toUpperCase()));
  });
  const explain = () => {
    question.isExplaining = true;
    focusSoon(`[id="${cardId(question)}"] input`);
  };
  const props = { "data-key": "m", "aria-expanded": showsMessage(question), onclick: explain };
  return [buttons, h("button.ghost", props, takesText(question) ? "Answer…" : "Deny and say why…", hint("M"))];
}

/** @param {Question} question */
function form(question) {
  const decline = () => answer(question, "deny");
  return h("form.fields", submitting(() => answer(question, "allow", { data: formValues(question) })),
    formFields(question),
    question.problem && problem(question.problem),
    h("div.choices", null,
      h("button.primary", GUARDED, "Send"),
      h("button", { ...GUARDED, type: "button", "data-key": "d", onclick: decline }, "Decline", hint("D")),
    ),
  );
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
