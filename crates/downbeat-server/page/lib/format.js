// Figures, times and paths, as people read them.

import { inPageWords } from "./wording.js";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 1) return "<1s";
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m ${seconds % 60}s`;
  return hours < 48 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d`;
}

/**
 * A duration that a person chose, with nothing rounded: `6h`, `90m`.
 * @param {number} milliseconds
 */
export function wholeUnits(milliseconds) {
  const units = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });
  const [unit, size] = units.find(([, one]) => milliseconds % one === 0) ?? ["ms", 1];
  return `${milliseconds / size}${unit}`;
}

/** @param {string} time */
export const since = (time) => Date.now() - Date.parse(time);

/** @param {string} time */
export function ago(time) {
  return since(time) < 60_000 ? "just now" : `${duration(since(time)).split(" ")[0]} ago`;
}

/** @param {string | number} time */
export function clock(time) {
  return new Date(time).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
}

/**
 * A time of day, with its date unless that is today.
 * @param {string} time
 */
export function when(time) {
  const date = new Date(time);
  if (date.toDateString() === new Date().toDateString()) return clock(time);
  return `${date.toLocaleDateString([], { weekday: "short", day: "numeric", month: "short" })} ${clock(time)}`;
}

export const timeZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {string} message The daemon writes its messages with no capital and no full stop. */
export function sentence(message) {
  const text = inPageWords(message);
  // One of several lines ends in a path or a command's output, which takes no full stop.
  const stop = /[.…]$|\n/.test(text) ? "" : ".";
  return text.charAt(0).toUpperCase() + text.slice(1) + stop;
}

/** @param {Changes} changes */
export const changed = ({ files, added, removed }) => `${plural(files, "file")} +${added} −${removed}`;

/** @param {number} count */
export const compact = (count) => COMPACT.format(count);

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Usage} [usage] */
export function cost({ cost: amount, currency = "USD" } = {}) {
  if (amount === undefined) return "";
  const figure = amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2);
  return currency === "USD" ? `$${figure}` : `${figure} ${currency}`;
}

/** @param {string} path */
export const lastPart = (path) => path.split("/").findLast(Boolean) ?? path;

/**
 * The folder that a person knows a session by. A worktree's own is in Downbeat's home.
 * @param {Session} session
 */
export const projectFolder = ({ cwd, worktree }) => worktree?.origin ?? worktree?.repository ?? cwd;

/** @param {Session} session */
export const projectName = (session) => lastPart(session.worktree?.repository ?? session.cwd);
