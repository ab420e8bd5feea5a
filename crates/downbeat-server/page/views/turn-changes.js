// Beside a turn's last line: how much it changed, and the ways to take that back.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { changesAddress } from "../state/route.js";
import { stat } from "../text/diff.js";
import { openFork } from "./forms.js";
import { icon } from "./icons.js";
import { iconButton } from "./parts.js";
import { takenBackChip } from "./review.js";
import { openRewind, openUndo } from "./take-back.js";

/**
 * @param {Session} session
 * @param {TurnEnd} end
 */
export function turnChanges(session, end) {
  const { id, active_turn, child_kind } = session;
  const { changes, changes_error, undone, rewound } = end;
  const href = changesAddress(id, end.id);
  const isFree = !active_turn && child_kind !== "native";
  const hasChanges = Boolean(changes?.files);
  return h("div.turn-changes", null,
    changes && hasChanges && h("a.button", { href, class: undone && "undone" }, icon("changes"), plural(changes.files, "file"), " ", stat(changes)),
    changes_error && h("a.unknown", { href, title: changes_error }, "Changes unknown"),
    takenBackChip(end),
    isFree && hasChanges && !undone && iconButton("undo", "Undo this turn", () => openUndo(id, end)),
    isFree && !rewound && iconButton("rewind", "Rewind to before this turn", () => openRewind(id, end)),
    !rewound && end.number && iconButton("fork", "Fork from this turn", () => openFork(session, end.number)),
  );
}
