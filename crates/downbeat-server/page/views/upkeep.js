// Renaming and deleting a session, the trash, and pruning.

import { h } from "../lib/dom.js";
import { ago, lastPart, plural, when } from "../lib/format.js";
import { call, post, says } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { overview } from "../state/overview.js";
import { SESSIONS, go, sessionAddress } from "../state/route.js";
import { showToast } from "../state/toasts.js";
import { openDialog } from "./dialog.js";
import { checkbox, exactField, form, given } from "./form-parts.js";
import { icon } from "./icons.js";
import { empty, iconButton, loading } from "./parts.js";

/** @typedef {import("./form-parts.js").Deliver} Deliver */

const SHOWN = 200;
const NAMED = 20;

/**
 * A draft that starts afresh, with `name` in its field of that name.
 * @param {string} key
 */
function freshDraft(key, name = "") {
  const typed = draft(key);
  typed.clear();
  typed.error = "";
  if (name) typed.set("name", name);
  return typed;
}

/** @param {Session} session */
export function openRename({ id, name }) {
  const typed = freshDraft(`rename:${id}`, name);
  /** @type {Deliver} */
  const rename = (requestId) => post(["sessions", id, "rename"], { name: given(typed, "name") }, requestId);
  openDialog(`Rename ${name}`, () => form(typed, "Rename", rename, exactField(typed, "name", "Name", { required: true })));
}

/** @param {Session} session */
export function openDelete({ id, name }) {
  const typed = freshDraft(`delete:${id}`);
  let hasUnsavedWork = false;
  /** @type {Deliver} */
  const remove = async (requestId, closing) => {
    const options = { query: { force: Boolean(typed.get("force")) }, headers: { "idempotency-key": requestId } };
    try {
      const { kept_branches: kept } = await (typed.get("purge") ? call("DELETE", ["sessions", id], options) : call("POST", ["sessions", id, "trash"], options));
      if (kept?.length) showToast(`Kept for its unmerged commits: ${kept.join(", ")}.`);
      if (!closing.aborted) go(SESSIONS);
    } catch (error) {
      hasUnsavedWork ||= says(error, /--force/);
      throw error;
    }
  };
  openDialog(`Delete ${name}?`, () => form(typed, typed.get("purge") ? "Delete for good" : "Move to trash", remove,
    h("p", null, "This stops its work, and moves its transcript, its children and their worktrees to the trash."),
    checkbox(typed, "purge", "Erase them now, so that they cannot be restored"),
    hasUnsavedWork && checkbox(typed, "force", "Discard the work that is only in its worktree"),
  ));
}

export function trashView() {
  const { trash } = overview;
  return h("div.page", null,
    h("header", null,
      h("h1", { tabindex: -1 }, "Trash"),
      h("div.actions", null, h("button.ghost", { onclick: openPrune }, "Prune…"), h("a.button.ghost", { href: SESSIONS }, "See all sessions")),
    ),
    trash ? trash.length === 0 && empty(icon("delete"), "The trash is empty", "A deleted session waits here, with its files, until it expires.") : loading(),
    trash && trash.length > 0 && h("ul.rows", null, trash.slice(0, SHOWN).map(row)),
    trash && trash.length > SHOWN &&
      h("section", null, h("p", null, `${trash.length - SHOWN} more are listed by `, h("code", null, "downbeat ls --deleted"), ".")),
  );
}

/** @param {DeletedSession} session */
function row(session) {
  const { id, name, task, agent, cwd, worktree, deleted_at, expires_at } = session;
  return h("li.row", { key: id },
    h("span.what", null,
      h("span.name.clip", null, name, h("span.task", null, task)),
      h("span.meta", null,
        h("span", null, agent),
        h("span.clip", { title: cwd }, lastPart(worktree?.repository ?? cwd)),
        h("span", null, `expires ${when(expires_at)}`),
      ),
    ),
    h("time.figure", { datetime: deleted_at }, ago(deleted_at)),
    h("button", { "aria-label": `Restore ${name}`, onclick: () => openRestore(session) }, "Restore"),
    iconButton("delete", `Erase ${name}`, () => openErase(session)),
  );
}

/** @param {DeletedSession} session */
function openRestore({ id, name }) {
  const typed = freshDraft(`restore:${id}`, name);
  /** @type {Deliver} */
  const restore = async (requestId, closing) => {
    await post(["trash", id, "restore"], { name: given(typed, "name") }, requestId);
    if (!closing.aborted) go(sessionAddress(id));
  };
  openDialog(`Restore ${name}`, () => form(typed, "Restore", restore,
    h("p", null, "It comes back with its transcript, its children and its worktree."),
    exactField(typed, "name", "Name", { required: true }),
  ));
}

/** @param {DeletedSession} session */
function openErase({ id, name }) {
  openDialog(`Erase ${name}?`, () => form(draft(`erase:${id}`), "Delete for good", () => call("DELETE", ["trash", id]),
    h("p", null, "This erases its transcript, its children and their worktrees. It cannot be undone."),
  ));
}

function openPrune() {
  const typed = freshDraft("prune");
  /** @type {Deliver} */
  const find = async (_, closing) => {
    const age = given(typed, "age");
    const { pruned, skipped } = await post(["prune"], { older_than: age, dry_run: true });
    if (closing.aborted) return;
    if (pruned.length) confirmPrune(age, pruned);
    else showToast(`No session can be pruned.${whyKept(skipped)}`);
  };
  openDialog("Prune old sessions", () => form(typed, "Find them", find,
    h("p", null, "This looks for sessions that have been idle this long, in the trash or not. You see them before any is erased."),
    exactField(typed, "age", "Idle for", { required: true, placeholder: "90d" }),
  ));
}

/**
 * @param {string | undefined} age
 * @param {{ name: string }[]} found
 */
function confirmPrune(age, found) {
  const typed = freshDraft("prune:confirm");
  const erase = async () => {
    const { pruned, skipped } = await post(["prune"], { older_than: age });
    showToast(`Erased ${plural(pruned.length, "session")}.${whyKept(skipped)}`);
  };
  const names = found.slice(0, NAMED).map(({ name }) => name).join(", ");
  openDialog(`Erase ${plural(found.length, "session")}?`, () => form(typed, "Delete for good", erase,
    h("p", null, names, found.length > NAMED && ` and ${found.length - NAMED} more`),
    checkbox(typed, "sure", "Erase them with their children and worktrees, so that they cannot be restored", true),
  ));
}

/** @param {{ name: string, reason: string }[]} skipped */
const whyKept = ([first, ...rest]) => (first ? ` Kept ${first.name}${rest.length ? ` and ${rest.length} more` : ""}: ${first.reason}` : "");
