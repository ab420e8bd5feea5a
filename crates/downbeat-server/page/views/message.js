// One message of a transcript.

import { h, memo } from "../lib/dom.js";
import { compact } from "../lib/format.js";
import { inPageWords } from "../lib/wording.js";
import { sessionAddress } from "../state/route.js";
import { visit } from "../state/visit.js";
import { markdown } from "../text/markdown.js";
import { exact, terminalText } from "../text/plain.js";
import { copyButton } from "./copy.js";
import { beat, icon } from "./icons.js";
import { source } from "./parts.js";
import { diffStat, toolRequest } from "./tool.js";

/** @typedef {import("../state/transcript.js").Entry} Entry */

/** Of a longer text only the end is shown until asked, and never as Markdown. */
const SHOWN_CHARS = 50_000;
const LABEL_CHARS = 300;
const STEP_ICONS = { pending: "ring", in_progress: "chevron", completed: "done" };
const STEP_LABELS = { pending: "To do", in_progress: "In progress", completed: "Done" };

/** @param {string} text */
const output = (text) => h("pre.code.output", { tabindex: 0 }, terminalText(text).trimEnd());
/** @param {string} text */
const verbatim = (text) => h("p.verbatim", null, text);

export const messageView = memo((/** @type {Entry} */ entry) => row(entry, markdown));
/** The built-in shell answers with a command's output, which is no Markdown. */
export const shellMessageView = memo((/** @type {Entry} */ entry) => row(entry, output));
/** A message of the turn whose plan is up for approval. */
export const planMessageView = memo((/** @type {Entry} */ entry) => row(entry, source));

/** @param {PlanEntry[]} steps */
export function planSteps(steps) {
  return h("ol.steps", null, steps.map(({ text, status }) => {
    const mark = h("span", { role: "img", "aria-label": STEP_LABELS[status] }, icon(STEP_ICONS[status]));
    return h("li", { class: status }, mark, h("span", null, exact(text)));
  }));
}

/**
 * @param {Entry} entry
 * @param {(text: string) => VNode} answerView
 */
function row(entry, answerView) {
  const { id, role, kind, late } = entry;
  const shape = kind === "text" ? { user: "prompt", assistant: "answer", system: "notice" }[role] : kind;
  const isHit = id === visit.transcript?.hit;
  return h("div.message", { key: id, class: `${shape} ${isHit ? "hit" : ""}` },
    late && h("span.chip", null, "Arrived after the turn ended"),
    shape === "answer" && entry.status === "failed" && h("span.chip", null, "The agent took this back"),
    content(entry, shape, answerView),
    ["prompt", "answer"].includes(shape) && entry.status !== "open" && copyButton("Copy this text", entry.text),
  );
}

/**
 * @param {Entry} entry
 * @param {string} shape
 * @param {(text: string) => VNode} answerView
 * @returns {Child}
 */
function content(entry, shape, answerView) {
  switch (shape) {
    case "prompt":
      return h("div.bubble", null, h("span.unseen-text", null, "Prompt: "), clipped(entry, verbatim));
    case "answer":
      return clipped(entry, answerView);
    case "thought":
      return fold(entry, [icon("think"), h("span.clip", null, entry.text.slice(0, LABEL_CHARS).replaceAll("*", "") || "Thinking")], () => clipped(entry, markdown));
    case "tool_call":
      if (entry.tool?.name === "subagent_message") {
        return h("div.card", null, h("p.label", null, icon("delegate"), entry.tool.title), clipped(entry, markdown));
      }
      return fold(entry, toolSummary(entry), () => toolBody(entry));
    case "plan":
      return h("div.card", null, h("p.label", null, icon("plan"), "Plan"), clipped(entry, answerView), entry.plan && planSteps(entry.plan));
    case "collaboration_result":
      return h("div.card", null, resultLabel(entry), clipped(entry, markdown));
    default:
      return [icon("info"), h("div", null, clipped(entry, (text) => verbatim(inPageWords(text))))];
  }
}

/** @param {Entry} entry A child's result, whose id is `result:` and the child's. */
function resultLabel({ id, status }) {
  const state = status === "failed" ? h("span.pill.bad", null, icon("alert"), "Failed") : status === "aborted" && h("span.pill.calm", null, icon("stop"), "Canceled");
  return h("p.label", null, icon("delegate"), h("a", { href: sessionAddress(id.replace(/^result:/, "")) }, "From a child"), state);
}

/**
 * @param {Entry} entry
 * @param {(text: string, message: { id: string, status: string }) => VNode} view
 */
function clipped({ id, status, text: whole, isWhole = id === visit.transcript?.hit, truncated }, view) {
  if (whole.length <= SHOWN_CHARS && !truncated) return whole && view(whole, { id, status });
  const showAll = () => visit.transcript?.adjust(id, { isWhole: true });
  return [
    truncated && h("p.meta", null, "This is too long for the page. Run downbeat export for all of it."),
    !isWhole && h("button.ghost.more", { onclick: showAll }, `Show all ${compact(whole.length)} characters`),
    output(isWhole ? whole : whole.slice(-SHOWN_CHARS)),
  ];
}

/**
 * @param {Entry} entry
 * @param {Child} summary
 * @param {() => Child} body Built only when it is shown.
 */
function fold({ id, isUnfolded = id === visit.transcript?.hit }, summary, body) {
  const onclick = () => visit.transcript?.adjust(id, { isUnfolded: !isUnfolded });
  return [
    h("button.fold", { "aria-expanded": isUnfolded, onclick }, summary, icon("chevron")),
    isUnfolded && h("div.folded", null, body()),
  ];
}

/** @param {Entry} entry */
function toolSummary({ tool = {}, status }) {
  const label = (tool.command ?? tool.title ?? tool.name ?? "Tool").slice(0, LABEL_CHARS);
  const states = {
    open: h("span.work", { role: "img", "aria-label": "Under way" }, beat()),
    completed: null,
    failed: h("span.state.bad", null, "Failed"),
    aborted: h("span.state", null, "Cut short"),
  };
  return [
    icon(tool.kind ?? "other"),
    h(tool.command ? "code.clip" : "span.clip", null, label),
    tool.diffs && diffStat(tool.diffs),
    tool.denied && status !== "completed" ? h("span.state", null, "Denied") : states[status],
  ];
}

/** @param {Entry} entry */
function toolBody(entry) {
  const none = h("p.meta", null, entry.status === "open" ? "No output yet." : "No output.");
  const copies = h("div.copies", null,
    entry.tool?.command && copyButton("Copy the command", entry.tool.command, "Command"),
    entry.text && copyButton("Copy the output", terminalText(entry.text), "Output"),
  );
  return [entry.tool && toolRequest(entry.tool), clipped(entry, output) || (!entry.tool?.diffs && none), copies];
}
