// The changes that are on screen: a session's, or one turn's.
//
// The list of files is read first, and lines only for the files that are open. So a change of any
// size opens at once.

import { redraw } from "../lib/redraw.js";
import { ApiError, explain, get, hasStatus } from "../net/api.js";
import { diffRows } from "../text/diff.js";
import { refresher } from "./link.js";

/** Files open by themselves while they are within these three. */
const OPEN_FILES = 40;
const OPEN_LINES = 2000;
const OPEN_LINES_OF_A_FILE = 500;
const FILES_AT_ONCE = 100;
const ROWS_AT_ONCE = 1000;

/** @typedef {{ rows: ReturnType<typeof diffRows>, truncated: boolean } | { error: string }} Content */

export class Review {
  /** @type {Changeset | undefined} */
  changeset;
  /** @type {Turn[]} */
  turns = [];
  /** Why the changes cannot be shown. */
  error = "";
  filesShown = FILES_AT_ONCE;

  /** @type {Map<string, Content>} */
  #contents = new Map();
  /** @type {Set<string>} */
  #small = new Set();
  /** @type {Map<string, boolean>} The files that the reader has opened or closed. */
  #chosen = new Map();
  /** @type {Map<string, number>} */
  #rowsShown = new Map();

  /**
   * @param {string} session
   * @param {string} [turn] By default all of them.
   */
  constructor(session, turn) {
    this.session = session;
    this.turn = turn;
  }

  reload = refresher(async () => {
    try {
      /** @type {{ turns: Turn[] }} */
      const { turns } = await get(["sessions", this.session]);
      this.turns = turns.filter(({ phase }) => phase !== "queued" && phase !== "removed");
      /** @type {Changeset} */
      const changeset = await get(["sessions", this.session, "changes"], { turn: this.turn });
      const small = smallFiles(changeset.files);
      this.#contents = await this.#read(changeset.files.filter(({ path }) => small.has(path)));
      this.#small = small;
      this.changeset = changeset;
      this.error = "";
      this.#readOpened();
    } catch (error) {
      if (!(error instanceof ApiError) || hasStatus(error, 0) || hasStatus(error, 503)) throw error;
      this.changeset = undefined;
      this.error = explain(error);
    }
  });

  /** Reads the files that were opened by hand, one at a time. */
  #readOpened = refresher(async () => {
    const contents = this.#contents;
    for (const file of this.changeset?.files ?? []) {
      if (!this.isOpen(file) || contents.has(file.path)) continue;
      try {
        for (const [path, content] of await this.#read([file])) contents.set(path, content);
      } catch (error) {
        if (hasStatus(error, 0)) throw error;
        contents.set(file.path, { error: explain(error) });
      }
      redraw();
    }
  });

  /** @param {FileChange} file */
  isOpen({ path }) {
    return this.#chosen.get(path) ?? this.#small.has(path);
  }

  /**
   * @param {FileChange} file
   * @param {boolean} isOpen
   */
  setOpen({ path }, isOpen) {
    this.#chosen.set(path, isOpen);
    this.#readOpened();
    redraw();
  }

  /** @param {FileChange} file */
  contentOf({ path }) {
    return this.#contents.get(path);
  }

  /** @param {FileChange} file */
  rowsShown({ path }) {
    return this.#rowsShown.get(path) ?? ROWS_AT_ONCE;
  }

  /** @param {FileChange} file */
  showMoreRows(file) {
    this.#rowsShown.set(file.path, this.rowsShown(file) + ROWS_AT_ONCE);
    redraw();
  }

  showMoreFiles() {
    this.filesShown += FILES_AT_ONCE;
    redraw();
  }

  /**
   * @param {FileChange[]} files
   * @returns {Promise<Map<string, Content>>}
   */
  async #read(files) {
    if (!files.length) return new Map();
    const isAll = files.some(hasOddName);
    const query = { turn: this.turn, hunks: true, path: isAll ? [] : files.flatMap(pathsOf) };
    /** @type {Changeset} */
    const found = await get(["sessions", this.session, "changes"], query);
    return new Map(files.map(({ path }) => {
      const file = found.files.find((one) => one.path === path);
      const gone = { error: "This file has changed again since the list was read." };
      return [path, file ? { rows: diffRows(file.hunks ?? []), truncated: file.truncated } : gone];
    }));
  }
}

/**
 * A rename is seen, and undone, only with both of its paths.
 * @param {FileChange} file
 */
export const pathsOf = ({ path, old_path }) => (old_path ? [old_path, path] : [path]);

/**
 * A name that is not UTF-8 arrives with its odd bytes replaced, so it cannot be asked for.
 * @param {FileChange} file
 */
const hasOddName = (file) => pathsOf(file).some((path) => path.includes("\ufffd"));

/** @param {FileChange[]} files */
function smallFiles(files) {
  /** @type {Set<string>} */
  const small = new Set();
  let linesLeft = OPEN_LINES;
  for (const { path, added, removed } of files.slice(0, OPEN_FILES)) {
    if (added + removed > Math.min(OPEN_LINES_OF_A_FILE, linesLeft)) continue;
    linesLeft -= added + removed;
    small.add(path);
  }
  return small;
}
