// The dialogs that start and end sessions.

import { h } from "../lib/dom.js";
import { call, post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { SESSIONS, go, sessionAddress } from "../state/route.js";
import { sessions } from "../state/sessions.js";
import { showToast } from "../state/toasts.js";
import { openDialog } from "./dialog.js";
import { agentField, agentOptions, approvalsField, checkbox, field, folderField, form, nameField, promptField, readAgents, usedFolders, usualAgent, worktreeFields, worktreeWish } from "./form-parts.js";
import { optionalGoalFields, optionalGoalWish } from "./goal-fields.js";
import { holdFields, holdWish } from "./hold.js";
import { askOffer, chosen, offerOf, optionPickers } from "./options.js";
import { problem, submitting } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {import("./form-parts.js").Deliver} Deliver */

export function openNewSession() {
  const typed = draft("new");
  const folders = usedFolders();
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
      ...optionalGoalWish(typed),
      ...holdWish(typed),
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
    folderField(typed, folders),
    h("div.pair", null,
      agentField(typed),
      approvalsField(typed),
      nameField(typed),
      field("Mode", h("input", { placeholder: "Such as plan", ...typed.bind("mode") })),
    ),
    offerOf(asked()) ? optionPickers(typed, offerOf(asked())) : askOffer(asked()),
    worktreeFields(typed),
    optionalGoalFields(typed),
    holdFields(typed),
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
    agentField(typed),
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

/**
 * @param {Draft} typed
 * @param {Session} source
 */
function targetFields(typed, source) {
  const same = h("option", { value: "" }, `The same (${source.agent})`);
  return h("div.pair", null, field("Agent", h("select", typed.bind("agent"), same, agentOptions())), nameField(typed));
}
