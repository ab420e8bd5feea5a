// The frame and the fields that several dialogs share.

import { h } from "../lib/dom.js";
import { projectFolder } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { get } from "../net/api.js";
import { sessions } from "../state/sessions.js";
import { toastError } from "../state/toasts.js";
import { closeDialog } from "./dialog.js";
import { problem, submitting } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {Parameters<Draft["send"]>[0]} Deliver */

/** @type {Record<string, string>} */
export const POLICIES = { ask: "Ask me", reads: "Allow reads", all: "Allow all", none: "Deny all" };
const FOLDERS_OFFERED = 12;

/** @type {AgentListing[]} */
let agents = [];

export function usualAgent() {
  const installed = agents.filter((agent) => agent.installed);
  return (installed.find((agent) => agent.default) ?? installed[0])?.name;
}

export async function readAgents() {
  agents = await get(["agents"]).catch((error) => (toastError(error), agents));
  redraw();
}

/** @param {(name: string) => string} [label] */
export function agentOptions(label = (name) => name) {
  return agents.map(({ name, installed }) =>
    h("option", { key: name, value: name, disabled: !installed }, label(name), !installed && " (not installed)"),
  );
}

/** The folders that sessions were started in, the last used first. */
export const usedFolders = () => [...new Set(sessions.byRecency.filter(({ parent }) => !parent).map(projectFolder))];

/**
 * @param {Draft} typed
 * @param {string} action
 * @param {Deliver} deliver
 * @param {...Child} fields
 */
export function form(typed, action, deliver, ...fields) {
  const send = () => typed.send((...attempt) => deliver(...attempt).then(closeDialog));
  /** @param {KeyboardEvent & { currentTarget: HTMLFormElement }} event */
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return h("form", { ...submitting(send), onkeydown },
    fields,
    typed.error && problem(typed.error),
    h("footer", null,
      h("button.ghost", { type: "button", onclick: closeDialog }, "Cancel"),
      h("button.primary", { "aria-disabled": typed.isSending }, action),
    ),
  );
}

/** @type {(label: string, control: VNode) => VNode} */
export const field = (label, control) => h("label.field", null, label, control);

/**
 * A field for a name, a command or an amount, which no keyboard is to correct.
 * @param {Draft} typed
 * @param {string} name
 * @param {string} label
 * @param {Record<string, unknown>} [props]
 */
export function exactField(typed, name, label, props) {
  return field(label, h("input", { spellcheck: "false", autocapitalize: "off", ...props, ...typed.bind(name) }));
}

/**
 * What was typed into the field `name`, unless it is blank.
 * @type {(typed: Draft, name: string) => string | undefined}
 */
export const given = (typed, name) => typed.get(name).trim() || undefined;

/** @type {(typed: Draft, label: string, required: boolean) => VNode} */
export const promptField = (typed, label, required) => field(label, h("textarea", { rows: 4, required, ...typed.bind("prompt") }));

/** @param {Draft} typed */
export const nameField = (typed) => field("Name", h("input", { placeholder: "Optional", spellcheck: "false", ...typed.bind("name") }));

/** @param {Draft} typed */
export const agentField = (typed) => field("Agent", h("select", typed.bind("agent", usualAgent()), agentOptions()));

/** @param {Draft} typed */
export function approvalsField(typed) {
  const choices = Object.entries(POLICIES).map(([value, label]) => h("option", { value }, label));
  return field("Approvals", h("select", typed.bind("approve", "ask"), choices));
}

/**
 * @param {Draft} typed
 * @param {string[]} folders The first is filled in.
 */
export function folderField(typed, folders) {
  return [
    field("Folder", h("input", { list: "folders", placeholder: "Your home folder", spellcheck: "false", ...typed.bind("cwd", folders[0]) })),
    h("datalist", { id: "folders" }, folders.slice(0, FOLDERS_OFFERED).map((value) => h("option", { value }))),
  ];
}

/** @param {Draft} typed */
export const fromField = (typed) => exactField(typed, "from", "From", { placeholder: "A branch, tag or commit; by default the one checked out" });

/** @param {Draft} typed */
export function worktreeFields(typed) {
  return [checkbox(typed, "worktree", "Work in a git worktree of its own"), typed.get("worktree") && fromField(typed)];
}

/** @param {Draft} typed */
export function worktreeWish(typed) {
  const worktree = Boolean(typed.get("worktree"));
  return { worktree, from: worktree ? given(typed, "from") : undefined };
}

/** @type {(typed: Draft, name: string, label: Child) => VNode} */
export function checkbox(typed, name, label) {
  const oninput = () => typed.set(name, typed.get(name) ? "" : "yes");
  return h("label.check", null, h("input", { type: "checkbox", checked: Boolean(typed.get(name)), oninput }), label);
}
