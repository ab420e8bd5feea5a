// Dark or light: the system's choice, until the person makes their own.

import { redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";

const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export const otherTheme = () => ((recall("theme") ?? system()) === "dark" ? "light" : "dark");

export function applyTheme() {
  document.documentElement.style.colorScheme = recall("theme") ?? "";
}

export function switchTheme() {
  remember("theme", otherTheme() === system() ? null : otherTheme());
  applyTheme();
  redraw();
}
