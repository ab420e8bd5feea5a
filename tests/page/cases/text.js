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
  await until("all Markdown is read", async () => (await page.locator(".unread").count()) === 0);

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

/**
 * A directive that says any text.
 * @param {string} text
 */
const say = (text) => `[[update ${JSON.stringify({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } })} ]]`;

/**
 * What is in each element, spelled as tags.
 * @param {import("playwright-core").Locator} elements
 */
const outlines = (elements) => elements.evaluateAll((all) => {
  /** @type {(node: any) => string} */
  const inner = (node) => [...node.childNodes].map(spell).join("");
  /** @type {(node: any) => string} */
  const spell = (node) => {
    if (!node.localName || node.localName === "pre") return node.localName ? `pre(${node.textContent})` : node.data;
    if (node.localName === "button") return "";
    return node.localName === "div" ? inner(node) : `${node.localName}${node.href ? `[${node.getAttribute("href")}]` : ""}(${inner(node)})`;
  };
  return all.map(inner);
});

/**
 * The `texts` of each request that the page makes to have text read.
 * @param {import("playwright-core").BrowserContext} context
 */
function renderRequests(context) {
  /** @type {any[][]} */
  const requests = [];
  context.on("request", (request) => request.url().includes("/v1/render") && requests.push(request.postDataJSON().texts));
  return requests;
}

test("Markdown becomes what it is on GitHub, in one request, and is plain until then", async (t) => {
  const { daemon, context, openSession } = await setUp(t);
  const cases = [
    ["- a\n\t- b", "ul(li(p(a)ul(li(p(b)))))"],
    ["[a][1]\n\n[1]: https://a.test", "p(a[https://a.test](a))"],
    ["<https://a.test> www.b.test", "p(a[https://a.test](https://a.test) a[http://www.b.test](www.b.test))"],
    ["[a](https://a.test/((b))?c[]=1) [`f`](src/f.rs)", "p(a[https://a.test/((b))?c[]=1](a) span(code(f)))"],
    ["a\n\n    *b*", "p(a)pre(*b*\n)"],
    ["&lt;b&gt; &copy;", "p(<b> ©)"],
    ["*`a`* **`b*`** ~~c~~", "p(em(code(a)) strong(code(b*)) del(c))"],
    ["# A\n> [!TIP]\n> b[^1]\n\n---\n[^1]: c d", "h3(A)blockquote(p(strong(Tip))p(bsup(1)))hr()p(sup(1) c d)"],
    ["1. [x] a", "ol(li(span(☑)p(a)))"],
    ["a | b\n-|-:\n1 \\| 2 | 3", "table(thead(tr(th(a)th(b)))tbody(tr(td(1 | 2)td(3))))"],
    ["```rust\nfn a() {}\n\n// b\n```", "pre(fn a() {}\n\n// b\n)"],
  ];
  const turn = await daemon.run("writer", cases.map(([text]) => `${say(text)}[[think next]]`).join(""));
  await daemon.settled("writer");
  await context.route("**/v1/render*", (route) => route.abort());
  const page = await openSession(turn);
  assert.deepEqual(await page.locator(".answer .prose").allTextContents(), cases.map(([text]) => text));

  const requests = renderRequests(context);
  await context.unroute("**/v1/render*");
  await page.locator(".answer [data-token=keyword]", { hasText: "fn" }).waitFor();
  assert.deepEqual(await outlines(page.locator(".answer .prose")), cases.map(([, expected]) => expected));
  assert.deepEqual([...new Set(requests.map((texts) => texts.length))], [cases.length]);

  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.getByRole("button", { name: "Copy the code" }).last().click();
  await page.getByText("Copied.").waitFor();
  assert.equal(await page.evaluate("navigator.clipboard.readText()"), "fn a() {}\n\n// b");
});

test("a chunk of a long answer costs as much as a chunk of a short one", async (t) => {
  const { daemon, context, openSession } = await setUp(t);
  const requests = renderRequests(context);
  // Each stage adds much to the open list or fence, and then a little, whose cost is counted.
  const stages = [
    ["See [a].\n\n- an item\n", "- the end 1"],
    [`\n${"- an item\n".repeat(1000)}`, "- the end 2"],
    ["\n```\na line\n", "the end 3"],
    [`\n${"a line\n".repeat(1000)}`, "the end 4"],
  ];
  const script = stages.map(([much, little], stage) => `${say(much)}[[wait little${stage}]]${say(little)}[[wait much${stage}]]`);
  const page = await openSession(await daemon.run("writer", script.join("") + say("\n```\n[a]: https://a.test")));
  const answer = page.locator(".answer .prose");
  const costs = [];
  for (const [stage, [, little]] of stages.entries()) {
    const shown = [1, 1001, 1, 1001][stage];
    await until("the stage is read", async () => (await answer.getByText(stage < 2 ? "an item" : "a line", { exact: true }).count()) === shown);
    const changes = await answer.evaluateHandle((element) => {
      const seen = { nodes: 0 };
      const { MutationObserver } = /** @type {any} */ (globalThis);
      new MutationObserver((/** @type {any[]} */ records) => (seen.nodes += records.length))
        .observe(element, { subtree: true, childList: true, characterData: true, attributes: true });
      return seen;
    });
    requests.length = 0;
    await daemon.touch(`little${stage}`);
    await answer.getByText(little.replace("- ", "")).waitFor();
    costs.push({ ...(await changes.jsonValue()), sent: JSON.stringify(requests).length });
    await daemon.touch(`much${stage}`);
  }
  for (const { nodes, sent } of costs) assert.ok(nodes > 0 && nodes < 4 && sent < 200, JSON.stringify(costs));
  assert.deepEqual([await answer.locator("ul").count(), await answer.locator("pre").count()], [1, 1]);
  await answer.locator("p:first-child a[href='https://a.test']").waitFor();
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

test("each side of a diff is coloured as its own code, and hides nothing", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const diff = { type: "diff", path: "src/a.rs", oldText: "/* a\nfn b\n*/\n", newText: "// a\nfn c\u200b\n" };
  const page = await openSession(await daemon.run("edits", `[[ask-tool ${JSON.stringify({ title: "Edit", kind: "edit", content: [diff] })}]]`));
  const card = page.locator(".question");
  await card.locator("ins [data-token=keyword]", { hasText: "fn" }).waitFor();
  assert.deepEqual(await card.locator("del [data-token=comment]").allTextContents(), ["/* a", "fn b", "*/"]);
  assert.deepEqual(await card.locator("ins").allTextContents(), ["// a", "fn cU+200B"]);
});
