// Which lines a change removes and adds.

/** Past this many pairs of lines, the changed stretch is shown as replaced whole. */
const MOST_PAIRS = 4_000_000;

/** @typedef {{ sign: " " | "-" | "+", text: string }} DiffLine */

/**
 * Each line keeps its ending, so that a change of only that shows too.
 * @param {string} before
 * @param {string} after
 * @returns {DiffLine[]}
 */
export function diffLines(before, after) {
  const [old, fresh] = [before, after].map((text) => text.match(/[^\n]*\n|[^\n]+/g) ?? []);
  const shortest = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === fresh[head]) head += 1;
  while (tail < shortest - head && old.at(-1 - tail) === fresh.at(-1 - tail)) tail += 1;
  return [
    ...marked(" ", old.slice(0, head)),
    ...align(old.slice(head, old.length - tail), fresh.slice(head, fresh.length - tail)),
    ...marked(" ", old.slice(old.length - tail)),
  ];
}

/**
 * @param {DiffLine["sign"]} sign
 * @param {string[]} lines
 */
const marked = (sign, lines) => lines.map((text) => ({ sign, text }));

/**
 * Keeps a longest common subsequence.
 * @param {string[]} old
 * @param {string[]} fresh
 * @returns {DiffLine[]}
 */
function align(old, fresh) {
  /** @type {DiffLine[]} */
  const lines = [];
  let [i, j] = [0, 0];
  if (old.length * fresh.length <= MOST_PAIRS) {
    const width = fresh.length + 1;
    const common = new Uint16Array((old.length + 1) * width);
    for (let row = old.length - 1; row >= 0; row -= 1) {
      for (let column = fresh.length - 1; column >= 0; column -= 1) {
        const at = row * width + column;
        const isSame = old[row] === fresh[column];
        common[at] = isSame ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
      }
    }
    while (i < old.length && j < fresh.length) {
      const at = i * width + j;
      const removes = common[at + width] >= common[at + 1];
      const sign = old[i] === fresh[j] ? " " : removes ? "-" : "+";
      lines.push({ sign, text: sign === "+" ? fresh[j] : old[i] });
      if (sign !== "+") i += 1;
      if (sign !== "-") j += 1;
    }
  }
  return [...lines, ...marked("-", old.slice(i)), ...marked("+", fresh.slice(j))];
}
