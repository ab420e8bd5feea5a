// The frame and the fields that several dialogs share.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { get } from "../net/api.js";
import { showToast, toastError } from "../state/toasts.js";
import { closeDialog, dialogClosing } from "./dialog.js";
import { beat } from "./icons.js";
import { problem, submitting } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {(requestId: string, closing: AbortSignal) => Promise<any>} Deliver `closing` fires if the dialog is closed meanwhile. */

/** @type {Record<string, string>} */
export const POLICIES = { ask: "Ask me", reads: "Allow reads", all: "Allow all", none: "Deny all" };
/** @type {Record<string, string>} */
export const SANDBOXES = { off: "Off", workspace: "Writes only its folder", "read-only": "Read-only" };

/** @type {AgentListing[]} */
let agents = [];

/** The default agent, even if it is missing. Any other, such as `shell`, would take the prompt for something else. */
export const usualAgent = () => agents.find((agent) => agent.default)?.name;

/** @param {string} name */
export function missingAgent(name) {
  const agent = agents.find((one) => one.name === name && !one.installed);
  return agent && problem(`${name} is not installed where the daemon runs. Pick another agent${agent.install ? `, or install it: ${agent.install}` : "."}`);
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

/**
 * @param {Draft} typed
 * @param {string | { label: string, cancels: true }} action With `cancels`, closing the dialog takes back what it has sent.
 * @param {Deliver} deliver
 * @param {...Child} fields
 */
export function form(typed, action, deliver, ...fields) {
  const { label, cancels = false } = typeof action === "string" ? { label: action } : action;
  const send = async () => {
    if (typed.isSending) return;
    const closing = dialogClosing();
    await typed.send((requestId) => deliver(requestId, closing));
    if (closing.aborted && typed.error) showToast(typed.error, true);
    if (closing.aborted) typed.error = "";
    else if (!typed.error) closeDialog();
  };
  /** @param {KeyboardEvent & { currentTarget: HTMLFormElement }} event */
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return h("form", { ...submitting(send), onkeydown },
    fields,
    typed.error && problem(typed.error),
    h("footer", null,
      h("button.ghost", { type: "button", onclick: closeDialog }, typed.isSending && !cancels ? "Hide" : "Cancel"),
      h("button.primary", { "aria-disabled": typed.isSending }, typed.isSending && h("span.work", null, beat()), label),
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

/** @type {(typed: Draft, label: string, required: boolean, props?: object) => VNode} */
export const promptField = (typed, label, required, props) => field(label, h("textarea", { rows: 4, required, ...props, ...typed.bind("prompt") }));

/** @param {Draft} typed */
export const nameField = (typed) => field("Name", h("input", { placeholder: "Optional", spellcheck: "false", ...typed.bind("name") }));

/** @param {Draft} typed */
export const agentField = (typed) => field("Agent", h("select", typed.bind("agent", usualAgent()), agentOptions()));

/** @param {Draft} typed */
export function approvalsField(typed) {
  const choices = Object.entries(POLICIES).map(([value, label]) => h("option", { value }, label));
  return field("Approvals", h("select", typed.bind("approve", "ask"), choices));
}

/** @param {Draft} typed */
export function sandboxField(typed) {
  const choices = Object.entries({ "": "As in the settings", ...SANDBOXES }).map(([value, label]) => h("option", { value }, label));
  return field("Sandbox", h("select", typed.bind("sandbox"), choices));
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

/** @type {(typed: Draft, name: string, label: Child, required?: boolean) => VNode} */
export function checkbox(typed, name, label, required = false) {
  const oninput = () => typed.set(name, typed.get(name) ? "" : "yes");
  return h("label.check", null, h("input", { type: "checkbox", checked: Boolean(typed.get(name)), required, oninput }), label);
}
