// Beside a transcript: the tree of children, the plan, the cost and the settings.

import { h } from "../lib/dom.js";
import { compact, cost } from "../lib/format.js";
import { SCHEDULES, raceAddress, sessionAddress } from "../state/route.js";
import { below, hasFinished, nameOf, sessions } from "../state/sessions.js";
import { copyable } from "./copy.js";
import { POLICIES, SANDBOXES } from "./form-parts.js";
import { openClose, openDelegate, openFork, openMove } from "./forms.js";
import { goalDetails, openGoal } from "./goal.js";
import { icon } from "./icons.js";
import { planSteps } from "./message.js";
import { facts, section } from "./parts.js";
import { timeline } from "./timeline.js";
import { openDelete, openRename } from "./upkeep.js";

/**
 * @param {Session} session
 * @param {import("../state/transcript.js").Transcript} transcript
 */
export function details(session, { entries }) {
  const root = sessions.all.get(session.root) ?? session;
  const steps = [...entries.values()].findLast(({ plan }) => plan?.length)?.plan;
  const done = steps?.filter(({ status }) => status === "completed").length;
  return h("aside.details", { "aria-label": "Details", tabindex: 0 },
    h("div.branching", null,
      !hasFinished(session) && h("button", { onclick: () => openDelegate(session) }, icon("delegate"), "Delegate"),
      h("button", { onclick: () => openFork(session) }, icon("fork"), "Fork"),
    ),
    goalDetails(session),
    root.children.length > 0 && section("Children", below(root).length, timeline(root, session)),
    steps && section("Plan", `${done} of ${steps.length}`, planSteps(steps)),
    section("Cost", null, usage(session)),
    section("Session", null, settings(session)),
    h("div.ending", null,
      !session.parent && h("button", { onclick: () => openGoal(session) }, "New goal…"),
      !session.parent && h("button", { onclick: () => openMove(session) }, "Folder moved…"),
      h("button", { onclick: () => openRename(session) }, "Rename…"),
      session.status !== "closed" && h("button", { onclick: () => openClose(session) }, "Close…"),
      h("button.danger", { onclick: () => openDelete(session) }, "Delete…"),
    ),
  );
}

/** @param {Session} session */
function usage(session) {
  const { input_tokens, output_tokens, context_used, context_size, cost: own = 0 } = session.usage;
  const spent = below(session).map((child) => child.session.usage).filter((one) => one.cost);
  const currency = session.usage.currency ?? spent[0]?.currency;
  const canAdd = spent.length > 0 && spent.every((one) => one.currency === currency);
  const total = spent.reduce((sum, one) => sum + (one.cost ?? 0), own);
  const share = context_size && context_used !== undefined && Math.min(1, context_used / context_size);
  if (!Object.keys(session.usage).length && !canAdd) return h("p.meta", null, "The agent has not reported any.");
  return [
    cost(session.usage) && h("p.amount", null, cost(session.usage)),
    facts([
      ["With children", canAdd && cost({ cost: total, currency })],
      ["Tokens in", input_tokens !== undefined && compact(input_tokens)],
      ["Tokens out", output_tokens !== undefined && compact(output_tokens)],
      ["Context", typeof share === "number" && [h("span.meter", { vars: { share } }), `${Math.round(share * 100)}%`]],
    ]),
  ];
}

/** @param {Session} session */
function settings(session) {
  const { title, agent, model, mode_in_force: mode, options, approve, cwd, worktree, source, parent, agent_session, resume_command } = session;
  return facts([
    ["Title", title],
    ["Agent", agent],
    ["Model", model],
    ["Mode", mode],
    ["Options", Object.entries(options).map(([id, value]) => `${id}: ${value}`).join(", ")],
    ["Approvals", POLICIES[approve]],
    ["Sandbox", `${SANDBOXES[session.sandbox]}${session.sandbox_mechanism ? ` (${session.sandbox_mechanism})` : ""}`],
    ["Project", worktree && h("code", null, worktree.origin ?? worktree.repository)],
    ["Folder", copyable("Copy the path", cwd)],
    ["Branch", worktree && copyable("Copy the ref", worktree.branch)],
    ["Agent's id", agent_session && copyable("Copy the id", agent_session)],
    ["Continue there", resume_command && copyable("Copy the command", resume_command)],
    ["Schedule", session.schedule && h("a", { href: SCHEDULES }, session.schedule)],
    ["Race", session.race && h("a", { href: raceAddress(session.id) }, session.race.name)],
    ["Made from", source && !parent && h("a", { href: sessionAddress(source) }, nameOf(source))],
  ]);
}
