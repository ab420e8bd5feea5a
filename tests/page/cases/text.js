import assert from "node:assert/strict";
import { test } from "node:test";

import { setUp } from "../support/setup.js";
import { until } from "../support/until.js";

const MARKUP = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script><b>bold</b>`;

test("markup from an agent is shown as text", async (t) => {
  const { daemon, faults, openSession } = await setUp(t);
  const links = `![pixel](${daemon.origin}/pixel.png) [click](javascript:document.title='ran')`;
  const script = `[[say ${MARKUP} ${links}]][[think ${MARKUP}]][[plan ${MARKUP}]][[tool ${MARKUP}]][[tool-end ${MARKUP}]][[ask ${MARKUP}]]`;
  const page = await openSession(await daemon.run("hostile", script));
  await page.locator(".question").waitFor();
  for (const fold of await page.locator(".fold").all()) await fold.click();

  for (const place of [".prompt", ".answer", ".thought .folded", ".plan", ".tool_call .output", ".question"]) {
    assert.ok((await page.locator(place).first().textContent())?.includes(MARKUP), place);
  }
  assert.equal(await page.locator("body :is(img, script, b)").count(), 0);
  assert.deepEqual(await page.locator(".answer a").allTextContents(), ["Image: pixel"]);
  assert.equal(await page.title(), "(1) Downbeat");

  assert.deepEqual(faults, []);
  const parsing = page.evaluate(() => document.createRange().createContextualFragment("<b>x</b>").childElementCount);
  await assert.rejects(parsing, /TrustedHTML/);
  await until("the refusal is noted", () => faults.pop());
});

test("Markdown becomes the elements that it means", async (t) => {
  const page = await (await setUp(t)).openInbox();
  /** @param {string} source */
  const outline = (source) => page.evaluate(async (text) => {
    const { markdown } = await import(`${location.origin}/text/markdown.js`);
    /** @type {(node: any) => string} */
    const spell = (node) => (node?.tag ? `${node.tag}(${node.children.map(spell).join("")})` : (node ?? ""));
    return markdown(text).children.map(spell).join(" ");
  }, source);

  for (const [source, expected] of [
    ["# A\ntext\n\nmore", "h3(A) p(text) p(more)"],
    ["**a** *b* `*c*` ~~d~~ ***e***", "p(strong(a) em(b) code(*c*) del(d) strong(em(e)))"],
    ["**a *b* c** and **`d`**", "p(strong(a em(b) c) and strong(code(d)))"],
    ["snake_case_name, 2 * 3 * 4, \\*x\\*", "p(snake_case_name, 2 * 3 * 4, *x*)"],
    ["``a ` b``", "p(code(a ` b))"],
    ["see https://a.test/x_(y)_z, [`f`](src/f.rs)", "p(see a(https://a.test/x_(y)_z), span(code(f)))"],
    ["```\n# still\n\n**streaming", "pre(code(# still\n\n**streaming))"],
    ["````md\n```\n````\nafter", "pre(code(```)) p(after)"],
    ["1. a\n   - b\n\n2. c\n   ```\n   d\n   ```", "ol(li(p(a)ul(li(p(b))))li(p(c)pre(code(d))))"],
    ["- [x] a\n- [ ] b\n\n---", "ul(li(p(☑ a))li(p(☐ b))) hr()"],
    ["> a\n> - b", "blockquote(p(a)ul(li(p(b))))"],
    ["x\n| a | b |\r\n|--|-:|\r\n| 1 \\| 2 | 3 |", "p(x) div(table(thead(tr(th(a)th(b)))tbody(tr(td(1 | 2)td(3)))))"],
  ]) {
    assert.equal(await outline(source), expected);
  }
  for (const unit of ["> ", "- ", "[", "*a ", "**a ", "a`", " ", "|", "[a](", "_a "]) {
    assert.ok((await outline(`${unit.repeat(12_000)}end`)).includes("end"), unit);
  }
});

test("a diff turns the old text into the new, and keeps what it can", async (t) => {
  const { daemon } = await setUp(t);
  /** @type {(old_text: string, new_text: string) => Promise<any[]>} */
  const compare = async (old_text, new_text) =>
    (await daemon.call("POST", "compare", { old_text, new_text })).hunks.flatMap((/** @type {any} */ hunk) => hunk.lines);
  /** @type {(lines: any[], which: string) => string} */
  const side = (lines, which) => lines.flatMap((line) => (line[which] ? line.text + (line.no_newline ? "" : "\n") : [])).join("");
  const texts = [""];
  for (const text of texts) if (text.length < 3) texts.push(...["a", "\r", "\n"].map((more) => text + more));
  for (const old of texts) {
    await Promise.all(texts.filter((fresh) => fresh !== old).map(async (fresh) => {
      const lines = await compare(old, fresh);
      assert.deepEqual([side(lines, "old"), side(lines, "new")], [old, fresh]);
    }));
  }
  const kinds = (await compare("a\nb\nc\nd\n", "x\nb\nd\ny\n")).map(({ kind }) => kind);
  assert.deepEqual(kinds, ["removed", "added", "context", "removed", "context", "added"]);
  assert.deepEqual(await compare("same\n", "same\n"), []);
  await assert.rejects(compare("", "\n".repeat(200_001)), /over 200000 lines/);
});

test("a question and a tool call show two changed lines of 2,500 as two", async (t) => {
  const { daemon, context, openSession } = await setUp(t);
  const middle = Array.from({ length: 2498 }, (_, number) => `line ${number}\n`).join("");
  const diff = { type: "diff", path: "long.txt", oldText: `first\n${middle}last\n`, newText: `FIRST\n${middle}last\r\n` };
  const turn = await daemon.run("edits", `[[ask-tool ${JSON.stringify({ title: "Edit", kind: "edit", content: [diff] })}]]`);
  await context.route("**/v1/compare*", (route) => route.abort());
  const page = await openSession(turn);
  const card = page.locator(".question");
  await card.getByText("These are the whole texts").waitFor();
  assert.equal(await card.locator("del").textContent(), diff.oldText);

  await context.unroute("**/v1/compare*");
  await card.getByText("2492 unchanged lines").waitFor();
  assert.deepEqual(await card.locator("del").allTextContents(), ["first", "last"]);
  assert.deepEqual(await card.locator("ins").allTextContents(), ["FIRST", "last"]);
  assert.equal(await card.locator("ins .line-end").getAttribute("data-name"), "CRLF");
  await page.locator(".tool_call .stat", { hasText: "+2 −2" }).waitFor();
});
