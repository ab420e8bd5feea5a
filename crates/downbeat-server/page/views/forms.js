// The dialogs that start and end sessions.

import { h } from "../lib/dom.js";
import { projectFolder } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { call, get, post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { SESSIONS, go, sessionAddress } from "../state/route.js";
import { sessions } from "../state/sessions.js";
import { showToast, toastError } from "../state/toasts.js";
import { closeDialog, openDialog } from "./dialog.js";
import { askOffer, chosen, offerOf, optionPickers } from "./options.js";
import { problem, submitting } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {Parameters<Draft["send"]>[0]} Deliver */

/** @type {Record<string, string>} */
export const POLICIES = { ask: "Ask me", reads: "Allow reads", all: "Allow all", none: "Deny all" };
const FOLDERS_OFFERED = 12;

/** @type {AgentListing[]} */
let agents = [];

export function openNewSession() {
  const typed = draft("new");
  const roots = sessions.byRecency.filter(({ parent }) => !parent);
  const folders = [...new Set(roots.map(projectFolder))];
  const asked = () => ({ agent: typed.get("agent", usualAgent()) || undefined, cwd: typed.get("cwd", folders[0]).trim() || undefined });
  /** @type {Deliver} */
  const start = async (requestId, mayHaveArrived) => {
    const name = typed.get("name").trim();
    const body = {
      prompt: typed.get("prompt"),
      ...asked(),
      ...chosen(typed, offerOf(asked())),
      approve: typed.get("approve", "ask"),
      questions: "ask",
      mode: typed.get("mode").trim() || undefined,
      ...worktreeWish(typed),
    };
    // The daemon would take a known name as a prompt to that session. A retry means just that.
    if (!mayHaveArrived && sessions.byRecency.some((session) => session.name === name)) {
      throw new Error(`a session called ${name} exists; pick another name`);
    }
    const turn = await post(name ? ["sessions", name, "turns"] : ["turns"], body, requestId);
    return go(sessionAddress(turn.session));
  };
  readAgents();
  openDialog("New session", () => form(typed, "Start", start,
    promptField(typed, "What should the agent do?", true),
    field("Folder", h("input", { list: "folders", placeholder: "Your home folder", spellcheck: "false", ...typed.bind("cwd", folders[0]) })),
    h("datalist", { id: "folders" }, folders.slice(0, FOLDERS_OFFERED).map((value) => h("option", { value }))),
    h("div.pair", null,
      field("Agent", h("select", typed.bind("agent", usualAgent()), agentOptions())),
      field("Approvals", h("select", typed.bind("approve", "ask"), Object.entries(POLICIES).map(([value, label]) => h("option", { value }, label)))),
      nameField(typed),
      field("Mode", h("input", { placeholder: "Such as plan", ...typed.bind("mode") })),
    ),
    offerOf(asked()) ? optionPickers(typed, offerOf(asked())) : askOffer(asked()),
    worktreeFields(typed),
  ));
}

/** Lists an agent's own conversations of a folder, and then adopts the one that is picked. */
export function openImport() {
  const typed = draft("import");
  const usualFolder = sessions.byRecency.find(({ parent, worktree }) => !parent && !worktree)?.cwd;
  const source = () => ({ agent: typed.get("agent", usualAgent()) || undefined, cwd: typed.get("cwd", usualFolder).trim() || undefined });
  const find = async () => {
    const searched = source();
    pickConversation(searched, await post(["imports", "list"], searched));
  };
  readAgents();
  openDialog("Import a conversation", () => h("form", submitting(() => typed.send(find)),
    field("Folder", h("input", { placeholder: "Your home folder", spellcheck: "false", ...typed.bind("cwd", usualFolder) })),
    field("Agent", h("select", typed.bind("agent", usualAgent()), agentOptions())),
    typed.error && problem(typed.error),
    h("footer", null,
      h("button.ghost", { type: "button", onclick: () => pickConversation(source(), null) }, "I have its id"),
      h("button.primary", { "aria-disabled": typed.isSending }, "Find conversations"),
    ),
  ));
}

/**
 * @param {object} source
 * @param {AgentConversation[] | null} listed With none, the id is typed.
 */
function pickConversation(source, listed) {
  const typed = draft("import:pick");
  typed.clear();
  const first = listed?.[0]?.id;
  /** @type {Deliver} */
  const adopt = async (requestId) => {
    const body = { id: typed.get("id", first), source, name: typed.get("name").trim() || undefined };
    return go(sessionAddress((await post(["imports"], body, requestId)).id));
  };
  /** @param {AgentConversation} conversation */
  const option = ({ id, title, session }) => h("option", { value: id }, `${title ?? id}${session ? " (has a session)" : ""}`);
  openDialog("Pick a conversation", () => form(typed, "Import", adopt,
    listed?.length === 0 && h("p", null, "The agent lists no conversation in that folder."),
    listed?.length
      ? field("Conversation", h("select", typed.bind("id", first), listed.map(option)))
      : field("The agent's id for it", h("input", { required: true, spellcheck: "false", ...typed.bind("id") })),
    nameField(typed),
  ));
}

/** @param {Session} source */
export function openDelegate(source) {
  const typed = draft(`delegate:${source.id}`);
  /** @param {string} requestId */
  const start = async (requestId) => {
    const made = await collaborate(source, typed.get("consult") ? "consult" : "delegate", typed, requestId);
    showToast(`${made.name} has the task. Its result comes back here.`);
  };
  readAgents();
  openDialog(`Delegate from ${source.name}`, () => form(typed, "Delegate", start,
    promptField(typed, "What should the child do?", true),
    targetFields(typed, source),
    checkbox(typed, "consult", "Only consult: the child may read, and nothing else"),
    worktreeFields(typed),
  ));
}

/** @param {Session} source */
export function openFork(source) {
  const typed = draft(`fork:${source.id}`);
  /** @param {string} requestId */
  const start = async (requestId) => go(sessionAddress((await collaborate(source, "fork", typed, requestId)).id));
  readAgents();
  openDialog(`Fork ${source.name}`, () => form(typed, "Fork", start,
    h("p", null, "A new session starts from this conversation, which stays as it is."),
    promptField(typed, "First prompt (optional)", false),
    field("Last turn to keep", h("input", { placeholder: "Its number; by default the latest", spellcheck: "false", ...typed.bind("turn") })),
    targetFields(typed, source),
    worktreeFields(typed),
  ));
}

/** @param {Session} session */
export function openClose({ id, name }) {
  openDialog(`Close ${name}?`, () => form(draft(`close:${id}`), "Close session", () => post(["sessions", id, "close"]),
    h("p", null, "This stops its work and its children, drops its queue and ends its agent. The transcript stays, and a new prompt reopens it."),
  ));
}

/** @param {Session} session */
export function openDelete({ id, name }) {
  const remove = () => call("DELETE", ["sessions", id]).then(() => go(SESSIONS));
  openDialog(`Delete ${name}?`, () => form(draft(`delete:${id}`), "Delete for good", remove,
    h("p", null, "This stops its work and deletes its transcript, its children and their worktrees. It cannot be undone."),
  ));
}

/**
 * @param {Session} source
 * @param {string} kind
 * @param {Draft} typed
 * @param {string} requestId
 * @returns {Promise<Session>}
 */
async function collaborate(source, kind, typed, requestId) {
  const [prompt, agent, name, turn] = ["prompt", "agent", "name", "turn"].map((one) => typed.get(one).trim() || undefined);
  const body = { kind, prompt, agent, name, turn, ...worktreeWish(typed) };
  return (await post(["sessions", source.id, "collaborations"], body, requestId)).session;
}

function usualAgent() {
  const installed = agents.filter((agent) => agent.installed);
  return (installed.find((agent) => agent.default) ?? installed[0])?.name;
}

async function readAgents() {
  agents = await get(["agents"]).catch((error) => (toastError(error), agents));
  redraw();
}

/**
 * @param {Draft} typed
 * @param {string} action
 * @param {Deliver} deliver
 * @param {...Child} fields
 */
function form(typed, action, deliver, ...fields) {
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

/** @type {(typed: Draft, label: string, required: boolean) => VNode} */
const promptField = (typed, label, required) => field(label, h("textarea", { rows: 4, required, ...typed.bind("prompt") }));

/** @param {Draft} typed */
const nameField = (typed) => field("Name", h("input", { placeholder: "Optional", spellcheck: "false", ...typed.bind("name") }));

/**
 * @param {Draft} typed
 * @param {Session} source
 */
function targetFields(typed, source) {
  const same = h("option", { value: "" }, `The same (${source.agent})`);
  return h("div.pair", null, field("Agent", h("select", typed.bind("agent"), same, agentOptions())), nameField(typed));
}

/** @param {Draft} typed */
function worktreeFields(typed) {
  const from = { placeholder: "A branch, tag or commit; by default the one checked out", spellcheck: "false", autocapitalize: "off" };
  return [
    checkbox(typed, "worktree", "Work in a git worktree of its own"),
    typed.get("worktree") && field("From", h("input", { ...from, ...typed.bind("from") })),
  ];
}

/** @param {Draft} typed */
function worktreeWish(typed) {
  const worktree = Boolean(typed.get("worktree"));
  return { worktree, from: (worktree && typed.get("from").trim()) || undefined };
}

function agentOptions() {
  return agents.map(({ name, installed }) =>
    h("option", { key: name, value: name, disabled: !installed }, installed ? name : `${name} (not installed)`),
  );
}

/** @type {(typed: Draft, name: string, label: Child) => VNode} */
export function checkbox(typed, name, label) {
  const oninput = () => typed.set(name, typed.get(name) ? "" : "yes");
  return h("label.check", null, h("input", { type: "checkbox", checked: Boolean(typed.get(name)), oninput }), label);
}
