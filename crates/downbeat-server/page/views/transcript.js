// The messages of a session, how each turn ended, and what it is waiting for now.

import { h, memo } from "../lib/dom.js";
import { cost, duration, since } from "../lib/format.js";
import { inPageWords } from "../lib/wording.js";
import { link } from "../state/link.js";
import { questions } from "../state/questions.js";
import { sessionAddress } from "../state/route.js";
import { below, nameOf } from "../state/sessions.js";
import { holdText } from "./hold.js";
import { icon } from "./icons.js";
import { messageView, planMessageView, shellMessageView } from "./message.js";
import { awaitsApproval, nextStep } from "./next-step.js";
import { empty, loading, problem } from "./parts.js";
import { questionCard } from "./question.js";
import { onScroll } from "./scroll.js";
import { statusOf, statusOfEnd } from "./status.js";
import { turnChanges } from "./turn-changes.js";

/** @typedef {import("../state/transcript.js").Transcript} Transcript */

/** Agents retry for minutes without a word, so silence is shown and never acted on. */
const NOTABLE_SILENCE_MS = 15_000;

/**
 * @param {Session} session
 * @param {Transcript} transcript
 */
export function transcriptView(session, transcript) {
  const { isLoaded, error, entries, hasEarlier, hasLater, isFollowing } = transcript;
  /** @type {(label: string, onclick: () => void) => VNode} */
  const button = (label, onclick) => h("button.ghost.more", { onclick }, label);
  return h("div.reader", null,
    h("section.transcript", { tabindex: 0, "aria-label": "Transcript", onscroll: onScroll },
      h("div.column", null,
        h("h2.unseen-text", null, "Transcript"),
        hasEarlier && button("Show earlier messages", () => transcript.showEarlier()),
        isLoaded ? entries.size === 0 && nothingSaid(session) : !error && loading(),
        h("div.messages", null, rows(session, transcript)),
        hasLater ? button("Show later messages", () => transcript.showLater()) : isLoaded && present(session, transcript),
        error && link.state === "live" && h("div", null, problem(error), button("Try again", () => transcript.reload())),
      ),
    ),
    isLoaded && !isFollowing && h("button.to-end", { class: session.pending > 0 && "ask", onclick: () => transcript.showEnd() },
      icon("down"),
      session.pending ? "Go to the question" : "Latest",
    ),
  );
}

/**
 * @param {Session} session
 * @param {Transcript} transcript
 */
function rows(session, transcript) {
  const { entries, ends, hasLater } = transcript;
  const offeredPlan = awaitsApproval(session, transcript) && session.last_turn;
  const all = [...entries.values()];
  const lastOfTurn = new Map(all.filter(({ late }) => !late).map((entry) => [entry.turn, entry]));
  const usualView = session.agent === "shell" ? shellMessageView : messageView;
  return all.map((entry) => {
    const view = entry.turn === offeredPlan ? planMessageView : usualView;
    const mayGoOn = hasLater && entry === all.at(-1);
    const end = lastOfTurn.get(entry.turn) === entry && !mayGoOn && ends.get(entry.turn);
    const message = ends.get(entry.turn)?.rewound ? withClass(view(entry), "rewound") : view(entry);
    return [message, end && withChild(endView(end), turnChanges(session, end))];
  });
}

/** @type {(node: VNode, name: string) => VNode} */
const withClass = (node, name) => ({ ...node, props: { ...node.props, class: `${node.props.class} ${name}` } });

/** @type {(node: VNode, child: VNode) => VNode} */
const withChild = (node, child) => ({ ...node, children: [...node.children, child] });

const endView = memo((/** @type {TurnEnd} */ { id, number, outcome, error, usage, created_at, settled_at }) => {
  const { label, tone, mark } = statusOfEnd(outcome, error);
  const took = created_at && settled_at && duration(Date.parse(settled_at) - Date.parse(created_at));
  const advice = tone === "odd" && "Downbeat cannot tell whether this work ran or stopped. Check the folder before you send it again.";
  return h("div.end", { key: `end ${id}`, class: `${tone} ${error ? "with-error" : ""}` },
    h("p.meta", null, h("strong", null, mark(), label), [number && `Turn ${number}`, took, cost(usage)].map((fact) => fact && h("span", null, fact))),
    error && h("p.reason", null, inPageWords(error.message)),
    advice && h("p.reason", null, advice),
  );
});

/**
 * What comes after the last message.
 * @param {Session} session
 * @param {Transcript} transcript
 */
function present(session, transcript) {
  const tree = new Set([session.id, ...below(session).map((child) => child.session.id)]);
  const asked = [...questions.shown.values()].filter((question) => tree.has(question.asked.session));
  return h("div.present", null,
    h("div.questions", null, asked.map(questionCard)),
    session.active_turn && (session.stopping || !session.pending) && activity(session),
    nextStep(session, transcript),
  );
}

/** @param {Session} session */
function activity(session) {
  const { label, tone, mark } = statusOf(session);
  const silence = since(session.last_event_at);
  const isSilent = session.status === "running" && silence > NOTABLE_SILENCE_MS;
  const note = session.stopping ? "it has not confirmed yet" : isSilent && `silent for ${duration(silence)}`;
  return h("p.activity.meta", { class: tone }, h("strong", null, mark(), label), note && h("span", null, note));
}

/** @param {Session} session */
function nothingSaid({ source, active_turn, hold }) {
  if (hold && !active_turn) return empty(icon("clock"), "Scheduled", `${holdText(hold)}.`);
  const origin = source && ["It remembers the conversation of ", h("a", { href: sessionAddress(source) }, nameOf(source)), ". "];
  return !active_turn && empty(icon("fork"), "Nothing said yet", [origin, "Send a prompt to begin."]);
}
