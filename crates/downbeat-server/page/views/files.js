// Naming a changed file, what happened to it, and what was left out.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { explain } from "../net/api.js";
import { exact } from "../text/plain.js";
import { icon } from "./icons.js";

const SKIPPED_SHOWN = 100;
const LINK = "120000";
const EXECUTABLE = "100755";
const TONES = { added: "good", modified: "work", deleted: "bad", renamed: "odd" };

/** @param {FileChange} file */
export function statusMark({ status }) {
  const props = { class: TONES[status], role: "img", "aria-label": status, title: status };
  return h("span.file-status", props, status[0].toUpperCase());
}

/** @param {string} path */
export const pathText = (path) => exact(path.replaceAll("\n", "\\n").replaceAll("\t", "\\t"));

/** @param {FileChange} file */
export function fileName({ path, old_path }) {
  return h("span.file-name", null, old_path && h("span.was", null, pathText(old_path), " → "), pathText(path));
}

/**
 * What its lines do not show.
 * @param {FileChange} file
 */
export function traits({ binary, old_mode, new_mode }) {
  const found = binary ? ["binary"] : [];
  if (new_mode === LINK) found.push(old_mode && old_mode !== LINK ? "now a link" : "link");
  else if (old_mode === LINK) found.push(new_mode ? "no longer a link" : "link");
  if (new_mode === EXECUTABLE && old_mode !== EXECUTABLE) found.push(old_mode ? "now executable" : "executable");
  if (old_mode === EXECUTABLE && new_mode && new_mode !== EXECUTABLE) found.push("no longer executable");
  return found.map((trait) => h("span.chip", null, trait));
}

/** @param {{ warnings: string[], skipped: SkippedPath[] }} report */
export function remarks({ warnings, skipped }) {
  const more = skipped.length - SKIPPED_SHOWN;
  return (warnings.length > 0 || skipped.length > 0) && h("div.remarks.ask", null,
    warnings.map((warning) => h("p", null, icon("alert"), explain(warning))),
    skipped.length > 0 && h("details", { open: skipped.length <= 3 },
      h("summary", null, `${plural(skipped.length, "path")} left out`),
      h("ul", null,
        skipped.slice(0, SKIPPED_SHOWN).map(({ path, reason }) => h("li", null, h("code", null, pathText(path)), ` (${reason})`)),
        more > 0 && h("li", null, `and ${more} more`),
      ),
    ),
  );
}
