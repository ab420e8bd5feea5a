// Code in colour. The daemon finds its tokens, and until it has, the code is plain.

import { h } from "../lib/dom.js";
import { exact } from "./plain.js";
import { Renderer } from "./renderer.js";

/** The daemon colours no longer line. */
const LINE_CHARS = 1000;

/** Not the one for Markdown, so that a large diff never holds an answer up. */
const renderer = new Renderer();

/** @param {Token} token */
export const tokenView = (token) => coloured(token.text, token.class);

/** @type {(text: Child, name?: string) => Child} */
const coloured = (text, name) => (name ? h("span", { "data-token": name }, text) : text);

/** Lines that are coloured together, since one may be inside a comment that another began. */
export class Passage {
  /** @type {string[]} */
  lines = [];
  /** @type {Token[][] | undefined} */
  #tokens;
  #isAsked = false;

  /** Whether its colours are final. */
  get isColoured() {
    return Boolean(this.#tokens);
  }

  /**
   * One of its lines, with nothing in it invisible.
   * @param {number} place
   * @param {string} text What is to be shown, whatever the daemon says.
   * @param {string} language A name or a file's path.
   * @returns {Child}
   */
  line(place, text, language) {
    if (!this.#isAsked) this.#ask(language);
    const tokens = this.#tokens?.[place];
    if (tokens?.map((token) => token.text).join("") !== text) return exact(text);
    return tokens.map((token) => coloured(exact(token.text), token.class));
  }

  /** @param {string} language */
  async #ask(language) {
    this.#isAsked = true;
    const text = this.lines.map((line) => (line.length > LINE_CHARS ? "" : line)).join("\n");
    this.#tokens = (await renderer.ask({ type: "code", text, language }))?.lines ?? [];
  }
}
