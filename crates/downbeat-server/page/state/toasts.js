// One short remark at a time, about something that the person just did.

import { redraw } from "../lib/redraw.js";
import { explain } from "../net/api.js";

const SHOWN_MS = 7000;

export const toast = { text: "", isError: false };
let timer = 0;

/** @param {string} text */
export function showToast(text, isError = false) {
  Object.assign(toast, { text, isError });
  clearTimeout(timer);
  if (text) timer = setTimeout(() => showToast(""), SHOWN_MS);
  redraw();
}

/** @param {unknown} error */
export const toastError = (error) => showToast(explain(error), true);
