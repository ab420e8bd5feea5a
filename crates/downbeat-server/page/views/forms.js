// The dialogs that start and end sessions.

import { h } from "../lib/dom.js";
import { hasStatus, post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { go, sessionAddress } from "../state/route.js";
import { sessions } from "../state/sessions.js";
import { showToast } from "../state/toasts.js";
import { commandHints, completeCommand } from "./commands.js";
import { dialogClosing, openDialog } from "./dialog.js";
import { folderField, usedFolders } from "./folder.js";
import { agentField, agentOptions, approvalsField, checkbox, field, form, given, missingAgent, nameField, promptField, readAgents, sandboxField, usualAgent, worktreeFields, worktreeWish } from "./form-parts.js";
import { optionalGoalFields, optionalGoalWish } from "./goal-fields.js";
import { holdFields, holdWish } from "./hold.js";
import { attachments, imageButton, imageList, takingImages } from "./images.js";
import { askOffer, chosen, offerOf, optionPickers, settingsOf } from "./options.js";
import { problem, submitting } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {import("./form-parts.js").Deliver} Deliver */

const WITHDRAW_AGAIN_MS = 200;

export function openNewSession() {
  const typed = draft("new");
  const folders = usedFolders();
  const asked = () => ({ agent: typed.get("agent", usualAgent()) || undefined, cwd: typed.get("cwd", folders[0]).trim() || undefined });
  const offer = () => offerOf(asked());
  /** @type {Deliver} */
  const start = async (requestId, closing) => {
    const body = {
      prompt: typed.get("prompt"),
      name: given(typed, "name"),
      ...asked(),
      ...chosen(typed, settingsOf(offer())),
      approve: typed.get("approve", "ask"),
      sandbox: given(typed, "sandbox"),
      questions: "ask",
      ...worktreeWish(typed),
      ...optionalGoalWish(typed),
      ...holdWish(typed),
      attachments: await attachments(typed.images),
    };
    go(sessionAddress((await startUnless(closing, body, requestId)).session));
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => void completeCommand(event, typed, offer());
  readAgents();
  openDialog("New session", () => form(typed, { label: "Start", cancels: true }, start,
    h("div.with-images", null, promptField(typed, "What should the agent do?", true, { onkeydown, ...takingImages(typed) }), imageButton(typed)),
    commandHints(typed, offer()),
    imageList(typed),
    folderField(typed, folders),
    h("div.pair", null, agentField(typed), nameField(typed)),
    h("div.pair", null, approvalsField(typed), sandboxField(typed)),
    missingAgent(asked().agent ?? ""),
    h("div.offered", null, optionPickers(typed, settingsOf(offer())), !offer() && askOffer(asked())),
    worktreeFields(typed),
    optionalGoalFields(typed),
    holdFields(typed),
  ));
}

/**
 * Starts a session, and withdraws it if `closing` fires first. The reply may be minutes away, as
 * while a worktree is made, so that does not wait for it.
 * @param {AbortSignal} closing
 * @param {{ name?: string }} body
 * @param {string} requestId
 * @returns {Promise<{ session: string }>}
 */
async function startUnless(closing, body, requestId) {
  let hasEnded = false;
  const started = post(["turns"], body, requestId).finally(() => (hasEnded = true));
  const closed = new Promise((resolve) => (closing.aborted ? resolve(null) : closing.addEventListener("abort", resolve)));
  await Promise.race([started, closed]);
  if (!closing.aborted) return started;
  for (;;) {
    const isLastTry = hasEnded;
    try {
      await post(["turns", "withdraw"], { name: body.name }, requestId);
      break;
    } catch (error) {
      // 404 means that the daemon has not stored it, so far.
      if (!hasStatus(error, 404)) throw new Error("the start could not be canceled; look for its session, and stop it", { cause: error });
      if (isLastTry) break;
      await new Promise((resume) => setTimeout(resume, WITHDRAW_AGAIN_MS));
    }
  }
  throw new Error("the start was canceled. Your prompt is kept");
}

/** Lists an agent's own conversations of a folder, and then adopts the one that is picked. */
export function openImport() {
  const typed = draft("import");
  const usualFolder = sessions.byRecency.find(({ parent, worktree }) => !parent && !worktree)?.cwd;
  const source = () => ({ agent: typed.get("agent", usualAgent()) || undefined, cwd: typed.get("cwd", usualFolder).trim() || undefined });
  const find = async () => {
    const [searched, closing] = [source(), dialogClosing()];
    const listed = await post(["imports", "list"], searched);
    if (!closing.aborted) pickConversation(searched, listed);
  };
  readAgents();
  openDialog("Import a conversation", () => h("form", submitting(() => typed.send(find)),
    folderField(typed, usualFolder ? [usualFolder] : []),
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
  const adopt = async (requestId, closing) => {
    const body = { id: typed.get("id", first), source, name: typed.get("name").trim() || undefined };
    const { id } = await post(["imports"], body, requestId);
    if (!closing.aborted) go(sessionAddress(id));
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
  /** @type {Deliver} */
  const start = async (requestId, closing) => {
    const made = await collaborate(source, typed.get("consult") ? "consult" : "delegate", typed, requestId, closing);
    showToast(`${made.name} has the task. Its result comes back here.`);
  };
  readAgents();
  openDialog(`Delegate from ${source.name}`, () => form(typed, { label: "Delegate", cancels: true }, start,
    promptField(typed, "What should the child do?", true),
    targetFields(typed, source),
    checkbox(typed, "consult", "Only consult: the child may read, and nothing else"),
    worktreeFields(typed),
  ));
}

/**
 * @param {Session} source
 * @param {number} [turn] The last one to keep; by default the latest.
 */
export function openFork(source, turn) {
  const typed = draft(`fork:${source.id}`);
  if (typed.get("turn") !== String(turn ?? "")) typed.set("turn", String(turn ?? ""));
  /** @type {Deliver} */
  const start = async (requestId, closing) => go(sessionAddress((await collaborate(source, "fork", typed, requestId, closing)).id));
  readAgents();
  openDialog(`Fork ${source.name}`, () => form(typed, { label: "Fork", cancels: true }, start,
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
export function openMove({ id, name, cwd }) {
  const typed = draft(`move:${id}`);
  const move = () => post(["sessions", id, "move"], { cwd: typed.get("cwd", cwd).trim() });
  openDialog(`Where is the folder of ${name}?`, () => form(typed, "Save", move,
    h("p", null, "If you have moved or renamed its folder, say where that is now. No file is moved."),
    folderField(typed, [cwd]),
  ));
}

/**
 * @param {Session} source
 * @param {string} kind
 * @param {Draft} typed
 * @param {string} requestId
 * @param {AbortSignal} closing
 * @returns {Promise<Session>}
 */
async function collaborate(source, kind, typed, requestId, closing) {
  const [prompt, agent, name, turn] = ["prompt", "agent", "name", "turn"].map((one) => typed.get(one).trim() || undefined);
  const body = { kind, prompt, agent, name, turn, ...worktreeWish(typed) };
  const { session } = await post(["sessions", source.id, "collaborations"], body, requestId);
  if (!closing.aborted) return session;
  await post(["sessions", session.id, "close"]);
  throw new Error(`that was canceled, and the new session ${session.name} is closed`);
}

/**
 * @param {Draft} typed
 * @param {Session} source
 */
function targetFields(typed, source) {
  const same = h("option", { value: "" }, `The same (${source.agent})`);
  return h("div.pair", null, field("Agent", h("select", typed.bind("agent"), same, agentOptions())), nameField(typed));
}
