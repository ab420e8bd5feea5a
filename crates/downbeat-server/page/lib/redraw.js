// State changes call `redraw`, and the page is drawn at most once a frame.

/** @type {(() => void)[]} */
const waiting = [];
let draw = () => {};
let isDue = false;

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  redraw();
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(drawNow);
}

/** Draws what is due at once, so that the next key finds the field that this one opened. */
export function drawNow() {
  if (!isDue) return;
  isDue = false;
  draw();
  for (const task of waiting.splice(0)) task();
}

/**
 * Moves the focus once the page shows the present state.
 * @param {...string} selectors The first that matches wins.
 */
export function focusSoon(...selectors) {
  waiting[0] = () => {
    const found = selectors.map((selector) => document.querySelector(selector)).find(Boolean);
    if (found instanceof HTMLElement) found.focus({ preventScroll: found.matches("h1, .row") });
  };
  redraw();
}
