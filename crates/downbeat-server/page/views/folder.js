// Choosing a folder on the daemon's machine: by typing, from those used before, or by browsing.

import { h } from "../lib/dom.js";
import { projectFolder } from "../lib/format.js";
import { focusSoon, redraw } from "../lib/redraw.js";
import { explain, get } from "../net/api.js";
import { sessions } from "../state/sessions.js";
import { icon } from "./icons.js";
import { problem } from "./parts.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */
/** @typedef {{ path: string, names: string[], truncated: boolean }} Listing */

const USED_OFFERED = 12;
const NAMES_SHOWN = 200;

/** @type {{ of: Draft, asked?: string, listing?: Listing, error?: string } | undefined} */
let browsing;

/** The folders that sessions were started in, the last used first. */
export const usedFolders = () => [...new Set(sessions.byRecency.filter(({ parent }) => !parent).map(projectFolder))];

/**
 * @param {Draft} typed
 * @param {string[]} folders The first is filled in.
 */
export function folderField(typed, folders) {
  const isOpen = browsing?.of === typed;
  const toggle = () => {
    browsing = isOpen ? undefined : { of: typed };
    redraw();
  };
  const input = { list: isOpen ? null : "folders", placeholder: "Your home folder", spellcheck: "false", autocapitalize: "off" };
  return h("div.folder-field", { mount: () => (browsing = undefined) },
    h("label.field", null, "Folder", h("input", { ...input, ...typed.bind("cwd", folders[0]) })),
    h("button", { type: "button", "aria-expanded": isOpen, onclick: toggle }, icon("folder"), "Browse"),
    h("datalist", { id: "folders" }, folders.slice(0, USED_OFFERED).map((value) => h("option", { value }))),
    isOpen && browser(typed, typed.get("cwd", folders[0]).trim()),
  );
}

/**
 * The folders in `path`. While that is half typed, it shows those that it could become.
 * @param {Draft} typed
 * @param {string} path
 */
function browser(typed, path) {
  if (browsing?.asked !== path) look(path);
  const { listing, error } = browsing ?? {};
  if (!listing) return h("div.folder-list", null, error ? problem(error) : h("p.meta", null, "Looking…"));
  /** @type {(label: string, mark: string, to: string) => VNode} */
  const entry = (label, mark, to) => {
    const onclick = () => {
      typed.set("cwd", to);
      focusSoon(".folder-list");
    };
    return h("button.ghost", { key: to, type: "button", onclick }, icon(mark), h("span.clip", null, label));
  };
  const more = listing.truncated || listing.names.length > NAMES_SHOWN;
  return h("div.folder-list", { role: "group", tabindex: -1, "aria-label": "Places to go" },
    listing.path !== "/" && entry("Up", "back", parentOf(listing.path)),
    listing.names.slice(0, NAMES_SHOWN).map((name) => entry(name, "folder", `${listing.path.replace(/\/$/, "")}/${name}`)),
    more && h("p.meta", null, "There are more. Type the start of a name."),
  );
}

/** @param {string} path */
const parentOf = (path) => path.slice(0, path.lastIndexOf("/")) || "/";

/** @param {string} path */
async function look(path) {
  const own = browsing;
  if (!own) return;
  own.asked = path;
  const found = await list(path, "")
    .catch((error) => (path.startsWith("/") ? list(parentOf(path), path.slice(path.lastIndexOf("/") + 1)) : Promise.reject(error)))
    .then((listing) => ({ listing, error: undefined }), (error) => ({ listing: undefined, error: explain(error) }));
  if (own.asked === path) Object.assign(own, found);
  redraw();
}

/**
 * Hidden folders are listed only once a dot is typed.
 * @type {(path: string, start: string) => Promise<Listing>}
 */
async function list(path, start) {
  /** @type {Listing} */
  const listing = await get(["folders"], { path: path || undefined });
  return { ...listing, names: listing.names.filter((name) => (start ? name.startsWith(start) : !name.startsWith("."))) };
}
