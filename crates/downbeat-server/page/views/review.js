// Reviewing the changes of a session or a turn: its files, comments for the agent, and what to do next.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { focusSoon } from "../lib/redraw.js";
import { KEEPS_FOCUS } from "../state/aim.js";
import { commentsOn, lineName } from "../state/comments.js";
import { changesAddress, go, sessionAddress } from "../state/route.js";
import { takesPrompts } from "../state/sessions.js";
import { showToast } from "../state/toasts.js";
import { visit } from "../state/visit.js";
import { stat } from "../text/diff.js";
import { exact } from "../text/plain.js";
import { pathText, remarks, statusMark } from "./files.js";
import { icon } from "./icons.js";
import { isLanding, openLand } from "./land.js";
import { empty, iconButton, loading, problem, submitting } from "./parts.js";
import { commentView, fileView } from "./review-file.js";
import { openRedo, openRewind, openUndo } from "./take-back.js";

/** @typedef {import("../state/review.js").Review} Review */
/** @typedef {import("./review-file.js").Commenting} Commenting */

const PROMPT_CHARS = 48;

/**
 * @param {Session} session
 * @param {Review} review
 */
export function reviewView(session, review) {
  const { changeset, error } = review;
  const comments = commentsOn(session.id);
  // The shell would run the comments, and the lines that they quote, as a command.
  const takesComments = session.agent !== "shell" && takesPrompts(session);
  const commenting = takesComments ? { comments, unplaced: new Set(comments.read().lines) } : undefined;
  const all = changeset?.files ?? [];
  const files = all.slice(0, review.filesShown);
  const views = files.map((file) => fileView(review, file, commenting));
  return h("div.review", { key: "review" },
    toolbar(session, review),
    files.length > 1 && fileList(review, files),
    h("section.files", { tabindex: 0, "aria-label": "Changes" },
      h("h2.unseen-text", null, "Changes"),
      error ? empty(icon("unknown"), "The changes cannot be shown", error) : !changeset && loading(),
      changeset && remarks(changeset),
      changeset && !all.length && nothingChanged(review),
      h("div.stack", null, views),
      all.length > files.length && h("button.ghost.more", { onclick: () => review.showMoreFiles() }, `Show more of ${plural(all.length - files.length, "file")}`),
      commenting && (changeset || error) && otherComments(commenting),
    ),
    commenting && (all.length > 0 || comments.count() > 0) && sender(session, commenting),
  );
}

/**
 * @param {Session} session
 * @param {Review} review
 */
function toolbar(session, review) {
  const { id, active_turn, can_redo, worktree, child_kind } = session;
  const files = review.changeset?.files ?? [];
  const turn = review.turns.find((one) => one.id === review.turn);
  const undoable = (turn ? [turn] : review.turns).findLast(({ changes, undone }) => changes?.files && !undone);
  const isBusy = Boolean(active_turn) || isLanding(session);
  /** @type {(selector: string, name: string, label: string, open: () => void) => VNode} */
  const action = (selector, name, label, open) => {
    const onclick = () => (isBusy ? showToast(`${session.name} is at work. Wait for it, or stop it.`, true) : open());
    return h(selector, { key: name, "aria-disabled": isBusy, onclick }, icon(name), label);
  };
  const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((total, file) => total + file[side], 0);
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) => {
    addEventListener("hashchange", () => focusSoon(".toolbar select"), { once: true });
    go(changesAddress(id, target.value));
  };
  return h("div.toolbar", null,
    h("div.scope", null,
      h("select", { "aria-label": "Changes of", value: review.turn ?? "", onchange },
        h("option", { value: "" }, "All turns"),
        review.turns.toReversed().map((one) => h("option", { key: one.id, value: one.id }, turnLabel(one))),
      ),
      files.length > 0 && h("span.total", null, plural(files.length, "file"), " ", stat({ added: sum("added"), removed: sum("removed") })),
      turn && takenBackChip(turn),
      active_turn && iconButton("refresh", "Read the changes so far again", review.reload),
    ),
    child_kind !== "native" && h("div.actions", null,
      undoable && action("button", "undo", `Undo turn ${undoable.number}`, () => openUndo(id, undoable)),
      can_redo && action("button", "redo", "Redo", () => openRedo(id)),
      turn && !turn.rewound && action("button", "rewind", "Rewind", () => openRewind(id, turn)),
      worktree && action("button.primary", "land", "Land", () => openLand(session)),
    ),
  );
}

/** @param {Turn} turn */
function turnLabel({ number, prompt, changes, undone, rewound }) {
  const start = prompt.trim().slice(0, PROMPT_CHARS + 1).split("\n")[0];
  const state = rewound ? "rewound" : undone ? "undone" : changes && plural(changes.files, "file");
  const title = start.length > PROMPT_CHARS ? `${start.slice(0, PROMPT_CHARS)}…` : start;
  return [`Turn ${number}`, state, title].filter(Boolean).join(" · ");
}

/** @param {TurnChanges} turn */
export function takenBackChip({ undone, rewound }) {
  return (rewound || undone) && h("span.chip.taken-back", null, rewound ? "Rewound" : "Undone");
}

/**
 * @param {Review} review
 * @param {FileChange[]} files
 */
function fileList(review, files) {
  const items = files.map((file, place) => {
    const onclick = () => {
      review.setOpen(file, true);
      const view = document.querySelectorAll(".files .file")[place];
      view.scrollIntoView();
      view.querySelector("button")?.focus({ preventScroll: true });
    };
    const cut = file.path.lastIndexOf("/") + 1;
    return h("button.ghost", { key: file.path, title: file.path, onclick },
      statusMark(file),
      h("span.clip", null, pathText(file.path.slice(cut)), " ", h("span.folder", null, pathText(file.path.slice(0, cut)))),
    );
  });
  return h("nav.file-list", { "aria-label": "Files" }, items);
}

/** @param {Review} review */
function nothingChanged({ turn }) {
  const advice = turn ? "This turn left every file as it was." : "Its turns changed no file, or all that they changed is undone.";
  return empty(icon("changes"), "No changes", advice);
}

/**
 * They are sent too, so they must be seen.
 * @param {Commenting} commenting
 */
function otherComments({ comments, unplaced }) {
  return unplaced.size > 0 && h("div.stack.other-comments", null,
    h("h3.label", null, "Comments on lines that are not shown"),
    [...unplaced].map((comment) => h("div.diff", { key: comment.id },
      h("div.gap", null, pathText(comment.path), `, ${lineName(comment)}`),
      h("div.line", null, exact(comment.quote)),
      commentView(comments, comment),
    )),
  );
}

/**
 * @param {Session} session
 * @param {Commenting} commenting
 */
function sender({ id, active_turn }, { comments }) {
  const count = comments.count();
  const send = async () => {
    const { review } = visit;
    if (!(await comments.send())) return;
    showToast(`The agent gets ${plural(count, "comment")} as one prompt.`);
    if (visit.review === review) go(sessionAddress(id));
  };
  const oninput = (/** @type {{ target: HTMLTextAreaElement }} */ { target }) => comments.writeNote(target.value);
  const placeholder = count ? "Anything else?" : "Pick a line, or write here…";
  const verb = active_turn ? "Queue" : "Send";
  return h("div.dock", null,
    comments.error && problem(comments.error),
    h("form.composer", submitting(send),
      h("textarea", { id: "prompt", rows: 1, "aria-label": "Comment on the whole", placeholder, value: comments.read().note, oninput }),
      h("button.primary", { ...KEEPS_FOCUS, "aria-disabled": !count || comments.isSending }, icon("send"), count ? `${verb} ${plural(count, "comment")}` : verb),
    ),
  );
}
