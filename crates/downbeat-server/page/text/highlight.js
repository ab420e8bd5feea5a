// Just enough colour for code in any common language: comments, strings, numbers and keywords.

import { h } from "../lib/dom.js";

const LONGEST = 20_000;
const KEYWORDS =
  "as async await break case catch class const continue def do done elif else enum esac export " +
  "false fi fn for from func function if impl import in interface let loop match mod mut new " +
  "nil None null package pub return self static struct switch then this throw trait true True " +
  "False try type use var where while with yield";
const HASH_COMMENTS = /^(ba|z)?sh$|^(shell|console|py|python|rb|ruby|toml|ya?ml|dockerfile)$/;
const PLAIN = /^(|text|txt|plain|md|markdown|log|diff|csv|sql)$/;

/** @param {string} comment */
const grammar = (comment) =>
  new RegExp(
    String.raw`(?<comment>${comment})|(?<string>"(?:[^"\\\n]|\\.){0,999}"|(?<![\w&<])'(?:[^'\\\n]|\\.){0,999}')` +
      String.raw`|(?<number>\b\d[\w.]*)|(?<keyword>\b(?:${KEYWORDS.replaceAll(" ", "|")})\b)`,
    "g",
  );
const WITH_HASH = grammar(String.raw`(?<!\S)#.*`);
const WITH_SLASHES = grammar(String.raw`(?<!:)//.*|/\*[^]*?(?:\*/|$)`);

/**
 * @param {string} code
 * @param {string} language A name or a file's extension.
 * @returns {Child[]}
 */
export function highlight(code, language) {
  if (code.length > LONGEST || PLAIN.test(language)) return [code];
  const parts = [];
  let done = 0;
  for (const match of code.matchAll(HASH_COMMENTS.test(language) ? WITH_HASH : WITH_SLASHES)) {
    const kind = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name]);
    parts.push(code.slice(done, match.index), h(`span.${kind}`, null, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, code.slice(done)];
}
