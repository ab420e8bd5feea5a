// The dialogs that undo, redo and rewind. Each asks first, and then says what it did.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { focusSoon } from "../lib/redraw.js";
import { explain, get, post, says } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { pathsOf } from "../state/review.js";
import { showToast } from "../state/toasts.js";
import { closeDialog, openDialog } from "./dialog.js";
import { fileName, remarks, statusMark } from "./files.js";
import { checkbox } from "./form-parts.js";
import { icon } from "./icons.js";
import { problem, singleClick, submitting } from "./parts.js";

/** @typedef {{ id: string, number?: number | null }} Target */
/** @typedef {keyof typeof WORDS} Kind */

const FILES_LISTED = 200;
const WORDS = {
  undo: {
    action: "Undo",
    done: "Undone",
    about: "This takes back the turn’s changes to files, and keeps every other edit. The agent is told with its next prompt. Redo brings them back.",
  },
  redo: {
    action: "Redo",
    done: "Redone",
    about: "This brings back the changes to files that the latest undo or rewind took away, and keeps every other edit.",
  },
  rewind: {
    action: "Rewind",
    done: "Rewound",
    about: "This takes back the turn and all later ones: their changes to files, and their part of the conversation. Every other edit is kept. Redo brings back the files, but not the conversation.",
  },
};

/** @param {Target} turn */
const nameOf = ({ number }) => (number ? `turn ${number}` : "this turn");

/** @type {(session: string, turn: Target) => void} */
export const openUndo = (session, turn) => open("undo", `Undo ${nameOf(turn)}`, session, turn.id);

/** @type {(session: string, turn: Target) => void} */
export const openRewind = (session, turn) => open("rewind", `Rewind to before ${nameOf(turn)}`, session, turn.id);

/** @param {string} session */
export const openRedo = (session) => open("redo", "Redo", session);

/**
 * @param {Kind} kind
 * @param {string} title
 * @param {string} session
 * @param {string} [turn]
 */
function open(kind, title, session, turn) {
  const typed = draft(`${kind}:${session}:${turn ?? ""}`);
  if (typed.isSending) return showToast(`That ${kind} is still under way.`);
  // An earlier dialog's request id would bring back its report, and do nothing.
  typed.clear();
  typed.error = "";
  /** @type {UndoReport | undefined} */
  let report;
  /** @type {FileChange[]} */
  let offered = [];
  let offersForce = false;
  /** @type {HTMLElement | undefined} */
  let shown;

  /** @param {string} requestId */
  const deliver = async (requestId) => {
    const force = Boolean(typed.get("force"));
    const paths = force ? [] : offered.filter(({ path }) => typed.get(`path ${path}`)).flatMap(pathsOf);
    try {
      /** @type {UndoReport} */
      const done = await post(["sessions", session, kind], { turn, paths, force }, requestId);
      report = done;
      if (shown?.isConnected) focusSoon("dialog .primary");
      else showToast(summary(kind, done));
    } catch (error) {
      if (!shown?.isConnected) showToast(explain(error), true);
      // The daemon names the ways on only when it cannot tell whose the changes are.
      offersForce ||= says(error, /[; ]\s*--force (to take back|rewinds)/);
      if (says(error, /Name the paths to undo/)) {
        offered = (await get(["sessions", session, "changes"], { turn })).files.slice(0, FILES_LISTED);
      }
      throw error;
    }
  };
  const asking = () => [
    h("p", null, WORDS[kind].about),
    typed.error && problem(typed.error),
    offered.length > 0 && !typed.get("force") && h("fieldset.listed", null,
      h("legend.label", null, "Only these files"),
      offered.map((file) => checkbox(typed, `path ${file.path}`, fileName(file))),
    ),
    offersForce && checkbox(typed, "force", "Force it, even if some changes are another’s or unknown"),
    h("footer", null,
      h("button.ghost", { type: "button", onclick: singleClick(closeDialog) }, typed.isSending ? "Hide" : "Cancel"),
      h("button.primary", { "aria-disabled": typed.isSending, onclick: singleClick() }, WORDS[kind].action),
    ),
  ];
  const props = {
    ...submitting(() => (report ? closeDialog() : typed.send(deliver))),
    mount: (/** @type {HTMLElement} */ element) => (shown = element),
  };
  openDialog(title, () => h("form.take-back", props, report ? result(kind, report) : asking()));
}

/**
 * @param {Kind} kind
 * @param {UndoReport} report
 */
function summary(kind, { changes }) {
  return `${WORDS[kind].done}. ${changes.files ? plural(changes.files, "file") : "No file"} changed.`;
}

/**
 * @param {Kind} kind
 * @param {UndoReport} report
 */
function result(kind, report) {
  const files = report.files.slice(0, FILES_LISTED);
  const more = report.changes.files - files.length;
  return [
    h("div.outcome.good", { role: "status" }, icon("done"), summary(kind, report)),
    files.length > 0 && h("ul.listed", { tabindex: 0, "aria-label": "Files" },
      files.map((file) => h("li", null, statusMark(file), fileName(file))),
      more > 0 && h("li", null, `and ${more} more`),
    ),
    remarks(report),
    h("footer", null, h("button.primary", { onclick: singleClick() }, "Done")),
  ];
}
