// The rule that keeps the page from answering by accident.
//
// # Invariant: an answer counts only if the user aimed it at that question, while it was in sight
// and had been still for a moment. Text meant for a field is never a shortcut.
//
// A view gives each control that answers, approves or discards the props `GUARDED`, and the element
// that shows what it is about `SUBJECT`. Every click and key passes through here first. Stillness
// is measured on the screen, so no view has to know what could move it.

import { redraw } from "../lib/redraw.js";
import { showToast } from "./toasts.js";

/** How long a control must have kept its place, and the keyboard been quiet, before an answer. */
const STILL_MS = 700;
/** A key that comes this soon after text is text too. */
const TYPING_MS = 1000;
/** An answer by key waits this long, and is dropped if another key follows, as in "add a test". */
const ALONE_MS = 250;

const TOO_SOON = "Nothing was done: this had only just appeared or moved. Look at it, and try again.";
const MID_TYPING = "Nothing was answered: that key came among others. Press it by itself.";
const OUT_OF_SIGHT = "Nothing was answered: the question was out of sight.";
const NOT_OUTLINED = "Nothing was answered. Press J to outline a question first.";

export const GUARDED = { "data-guarded": true };
export const SUBJECT = { "data-subject": true };
/** The props of a button beside a field. It leaves the focus there, so that typing can go on. */
export const KEEPS_FOCUS = { onmousedown: (/** @type {Event} */ event) => event.preventDefault() };

/**
 * @typedef {object} Rest Where a control is, and since when.
 * @property {string} shape All of its geometry but `top`, with the height of its subject.
 * @property {number} top On the screen.
 * @property {number} depth The same, if nothing were scrolled.
 * @property {number} since When the page last moved it. Infinite while it cannot be seen.
 * @property {number} scrolledAt When the user last did.
 */

/** @type {WeakMap<Element, Rest>} */
let rests = new WeakMap();
let readyTimer = 0;

/** @type {{ id: string, since: number, isAnswered?: boolean } | undefined} The outlined question. */
let outlined;
/** Whether the inbox may outline its first question unasked. Typing ends that. */
let mayOutline = true;
let typedAt = -Infinity;
/** @type {HTMLElement | undefined} */
let lastField;
let keyAt = -Infinity;
let quietBeforeKey = Infinity;
let heldAnswer = 0;
let isAnsweringByKey = false;

export function guardAnswers() {
  addEventListener("mousedown", onPress, true);
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKeyDown, true);
  addEventListener("keyup", ({ key }) => key === "Tab" && outline(document.activeElement?.closest(".question")));
  addEventListener("input", ({ target }) => isTextField(target) && noteText(target), true);
  addEventListener("scroll", () => measure(false), true);
  addEventListener("hashchange", () => (outlined = undefined));
  const unsettle = () => {
    rests = new WeakMap();
    redraw();
  };
  addEventListener("resize", unsettle);
  document.addEventListener("visibilitychange", unsettle);
}

/**
 * Draws the page, and notes what that has moved.
 * @param {() => void} draw
 */
export function noticingMoves(draw) {
  measure(false);
  draw();
  measure(true);
  const answered = outlined?.isAnswered && document.getElementById(outlined.id);
  if (answered && answered.matches(".own")) passOutlineOn(answered);
  if (mayOutline && !outlined) outline(document.querySelector(".inbox .question.open"));
}

/** @param {string} id That of a question's element. */
export const isOutlined = (id) => outlined?.id === id;

export const outlinedQuestion = () => document.getElementById(outlined?.id ?? "");

/**
 * Makes `card` the question that the keys answer. With none, they answer none.
 * @param {Element | null | undefined} card
 */
export function outline(card) {
  if (card ? isOutlined(card.id) : !outlined) return;
  outlined = { id: card?.id ?? "", since: performance.now() };
  redraw();
}

/**
 * Whether a key that was pressed outside any field is a shortcut. If it is text instead, it goes to
 * the field that was typed in last.
 * @param {KeyboardEvent} event
 * @param {boolean} hasMeaning Whether a shortcut has that key at present.
 */
export function isShortcut(event, hasMeaning) {
  if (!isTyping(event) && hasMeaning) return true;
  const wasTyping = isTyping(event);
  if (!(wasTyping ? /^(.|Enter|Backspace)$/u : /^.$/u).test(event.key)) return false;
  // By itself a space scrolls, or presses a button. It may also be slow typing.
  if (event.key === " " && !wasTyping) {
    dropOutline();
    return false;
  }
  noteText(lastField);
  if (lastField?.isConnected && event.key !== "Enter") {
    lastField.focus();
  } else {
    event.preventDefault();
    if (!wasTyping && document.querySelector(".question.open")) refuse(NOT_OUTLINED);
  }
  return false;
}

/**
 * Presses `control` for the key of `event`, if the rule allows it.
 * @param {HTMLElement} control
 * @param {KeyboardEvent} event
 */
export function answerByKey(control, event) {
  if (quietBeforeKey < STILL_MS) return refuse(MID_TYPING);
  const aimed = outlined;
  const mayAnswer = () => {
    if (outlined !== aimed || !control.isConnected) return false;
    measure(false);
    if (!isInSight(control)) return revealAndRefuse(control);
    const { since = Infinity, scrolledAt = 0 } = rests.get(control) ?? {};
    return event.timeStamp - Math.max(since, scrolledAt, aimed?.since ?? Infinity) >= STILL_MS || refuse(TOO_SOON);
  };
  if (!aimed || !mayAnswer()) return false;
  heldAnswer = setTimeout(() => {
    heldAnswer = 0;
    if (!mayAnswer()) return;
    aimed.isAnswered = isAnsweringByKey = true;
    control.click();
    isAnsweringByKey = false;
  }, ALONE_MS);
  return true;
}

/** @param {MouseEvent} event A button that kept the focus would be pressed by the next space. */
function onPress(event) {
  if (closest(event, "[data-guarded]")) event.preventDefault();
}

/** @param {MouseEvent} event */
function onClick(event) {
  const control = closest(event, "[data-guarded]");
  if (control && !isAimedAt(control, event)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (closest(event, "a[href]")) {
    mayOutline = true;
  } else if (!control && event.detail === 1 && !isTextField(event.target)) {
    outline(closest(event, ".question"));
  }
}

/**
 * @param {Element} control
 * @param {MouseEvent} click Its `detail` counts clicks, and is 0 for one by the keyboard.
 */
function isAimedAt(control, click) {
  if (isAnsweringByKey) return true;
  // The first half of a double click may have put this control here.
  if (click.detail > 1) return false;
  const focused = document.activeElement;
  const isEnterInItsField = click.detail === 0 && focused?.matches("input") && control.closest("form")?.contains(focused);
  if (isEnterInItsField) return true;
  if (click.detail === 0 && isTyping(click)) return refuse(MID_TYPING);
  if (click.detail === 0 && focused === control && !isInSight(control)) return revealAndRefuse(control);
  measure(false);
  return click.timeStamp - (rests.get(control)?.since ?? Infinity) >= STILL_MS || refuse(TOO_SOON);
}

/** @param {KeyboardEvent} event */
function onKeyDown(event) {
  if (event.key === "Shift") return;
  quietBeforeKey = event.timeStamp - keyAt;
  keyAt = event.timeStamp;
  if (event.repeat && event.key === "Enter" && closest(event, "[data-guarded]")) event.preventDefault();
  if (heldAnswer) {
    clearTimeout(heldAnswer);
    heldAnswer = 0;
    noteText(lastField);
    refuse(MID_TYPING);
  }
  // These two leave a field on purpose.
  if (event.key === "Escape" || event.key === "Tab") typedAt = -Infinity;
}

/** @param {HTMLElement | undefined} field */
function noteText(field) {
  typedAt = performance.now();
  lastField = field;
  dropOutline();
}

function dropOutline() {
  mayOutline = false;
  outline(null);
}

/** @param {Event} event */
const isTyping = (event) => event.timeStamp - typedAt < TYPING_MS;

/** @type {(target: EventTarget | null) => target is HTMLElement} */
const isTextField = (target) => target instanceof HTMLElement && target.matches("textarea, input:not([type=checkbox], [type=radio], [type=file])");

/** @type {(event: Event, selector: string) => Element | null} */
const closest = ({ target }, selector) => (target instanceof Element ? target.closest(selector) : null);

/** @param {Element} control */
const subjectOf = (control) => control.closest("[data-subject]") ?? control;

/** @param {Element} answered Only the user's own answer by key moves the outline. */
function passOutlineOn(answered) {
  const open = [...document.querySelectorAll(".question.open")];
  const next = open.find((card) => answered.compareDocumentPosition(card) & Node.DOCUMENT_POSITION_FOLLOWING) ?? open[0];
  outlined = undefined;
  mayOutline = true;
  outline(next);
  if (next instanceof HTMLElement) next.focus();
}

/**
 * Notes where each guarded control is, and marks those that are not ready as disabled.
 * @param {boolean} isAfterDrawing Then even scrolling was the page's doing.
 */
function measure(isAfterDrawing) {
  const now = performance.now();
  const isCovered = document.hidden || document.querySelector("dialog[open]") !== null;
  const measured = [...document.querySelectorAll("[data-guarded]")].map((control) => {
    const before = rests.get(control);
    const subject = subjectOf(control);
    const { top, left, width } = control.getBoundingClientRect();
    const shape = [left, width, subject.clientHeight].map(Math.round).join();
    const rest = { since: Infinity, scrolledAt: 0, ...before, shape, top, depth: top + scrolledAbove(control) };
    const hasMoved = !before || Math.abs(top - before.top) >= 1;
    const wasScrolled = hasMoved && before && !isAfterDrawing && Math.abs(rest.depth - before.depth) < 1;
    if (wasScrolled) rest.scrolledAt = now;
    if (rest.since === Infinity || shape !== before?.shape || (hasMoved && !wasScrolled)) rest.since = now;
    if (isCovered || !width || subject.querySelector("[aria-busy=true]")) rest.since = Infinity;
    rests.set(control, rest);
    return { control, wait: rest.since + STILL_MS - now };
  });
  for (const { control, wait } of measured) {
    if (control.ariaDisabled !== String(wait > 0)) control.ariaDisabled = String(wait > 0);
  }
  const soonest = Math.min(...measured.map(({ wait }) => wait).filter((wait) => wait > 0));
  clearTimeout(readyTimer);
  if (soonest < Infinity) readyTimer = setTimeout(redraw, soonest);
}

/** @type {(element: Element) => number} */
const scrolledAbove = ({ parentElement: parent }) => (parent ? parent.scrollTop + scrolledAbove(parent) : 0);

/**
 * Whether nothing hides `control`, and the start of its subject shows too if there is room for both.
 * @param {Element} control
 */
function isInSight(control) {
  const { x, y, width, height } = control.getBoundingClientRect();
  const subject = subjectOf(control).getBoundingClientRect();
  const pane = (control.closest(".transcript, .view") ?? document.body).getBoundingClientRect();
  const showsSubject = subject.top >= pane.top - 1 || subject.height > pane.height;
  return showsSubject && control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

/** @param {Element} control */
function revealAndRefuse(control) {
  for (const element of [subjectOf(control), control]) element.scrollIntoView({ block: "nearest" });
  return refuse(OUT_OF_SIGHT);
}

/** @param {string} why */
function refuse(why) {
  showToast(why, true);
  return false;
}
