import assert from "node:assert/strict";

import { NARROW, withHeight } from "../support/browser.js";
import { press, send, setUp, showsAnswer, showsMode, showsState, testAtBothWidths } from "../support/setup.js";
import { until } from "../support/until.js";

const PLAN = `Remove src/*/gen/*.rs and __init__.py\u202e\u3164 ${"long/".repeat(40)}`;
const SPELLED = PLAN.replace("\u202e\u3164", "U+202EU+3164");

testAtBothWidths("what is approved is shown exactly, and a plan is offered once", async (t, device) => {
  const { daemon, openSession } = await setUp(t, { device });
  const page = await openSession(await daemon.run("planner", "hello", { mode: "auto" }));
  const offer = page.getByRole("button", { name: "Approve plan" });
  /** @param {number} count */
  const ended = async (count) => {
    await page.locator(".end", { hasText: `Turn ${count}` }).waitFor();
    await showsState(page, "Completed");
  };
  /** @param {import("playwright-core").Locator} source */
  const isExact = async (source) => {
    assert.equal(await source.textContent(), SPELLED);
    assert.ok(await source.evaluate((shown) => shown.scrollWidth <= shown.clientWidth && shown.getBoundingClientRect().right <= innerWidth));
  };

  await daemon.run("planner", `[[ask-plan ${PLAN}]]`, { mode: "plan" });
  await isExact(page.locator(".question .source"));
  await press(page, "Reject");
  await ended(2);
  await page.locator(".fold", { hasText: "Denied" }).waitFor();
  assert.equal(await offer.count(), 0);
  assert.equal((await daemon.call("GET", "sessions/planner")).plan_ready, false);

  await daemon.run("planner", `[[say ${PLAN}]]`);
  await isExact(page.locator(".answer .source"));
  await offer.click();
  await ended(4);
  await showsMode(page, "auto");

  await daemon.run("planner", "[[ask-plan Go]][[wait go]]", { mode: "plan" });
  await press(page, "Allow");
  await showsMode(page, "default");
  await daemon.touch("go");
  await ended(5);
  await showsMode(page, "auto");
  assert.equal(await offer.count(), 0);
  await assert.rejects(daemon.command(["implement", "planner"]), /was approved during its turn/);

  await daemon.run("planner", "[[subagent scout [[edit a.txt 'same\n' 'same\r\n']]]]");
  const question = page.locator(".question.open");
  assert.equal(await question.locator("ins .line-end").getAttribute("data-name"), "CRLF");
  await question.locator(".meta", { hasText: /^scoutsub-agent of planner/ }).waitFor();
});

testAtBothWidths("a child's failure shows in its parent, and a finished child offers only what works", async (t, device) => {
  const { daemon, openSession } = await setUp(t, { device });
  const page = await openSession(await daemon.run("lead", "hello"));
  await daemon.settled("lead");
  await daemon.call("POST", "sessions/lead/collaborations", { kind: "delegate", name: "helper", prompt: "[[error It broke]]" });
  await page.locator(".end.bad", { hasText: "its child helper failed" }).waitFor();
  await page.locator(".collaboration_result .pill", { hasText: "Failed" }).waitFor();
  assert.equal((await daemon.settled("lead")).error.code, "child_failed");

  await page.getByRole("link", { name: "From a child" }).click();
  await page.getByRole("button", { name: "Carry on in a fork" }).waitFor();
  await page.locator(".end.bad").waitFor();
  assert.equal(await page.locator("#prompt, button:text('Delegate'), button:text('Send again')").count(), 0);
  await page.locator("header :is(.back, .parent):visible", { hasText: "lead" }).click();
  await page.getByRole("heading", { name: "lead" }).waitFor();
});

testAtBothWidths("nothing that is typed is lost or reordered, by a slow send, a second tab or two denials", async (t, device) => {
  const { daemon, openSession } = await setUp(t, { device });
  const turn = await daemon.run("busy", "[[ask one & two]][[wait go]]");
  const [page, other] = [await openSession(turn), await openSession(turn)];
  await page.locator("#prompt").fill("alpha");
  await until("both tabs have the draft", async () => (await other.locator("#prompt").inputValue()) === "alpha");
  await other.getByLabel("Mode", { exact: true }).selectOption("auto");
  await page.getByText("From the next prompt").waitFor();
  await other.close();

  let release = () => {};
  const held = new Promise((resolve) => (release = () => resolve(null)));
  await page.route("**/turns?*", (route) => held.then(() => route.continue()), { times: 1 });
  await page.locator("#prompt").press("Enter");
  await page.keyboard.type("beta\ngamma\ndelta");
  release();
  await page.locator(".queue li", { hasText: "gamma" }).waitFor();
  await until("the rest is left", async () => (await page.locator("#prompt").inputValue()) === "delta");

  for (const { id, title } of await daemon.questions(2)) await daemon.call("POST", `interactions/${id}/answer`, { choice: "deny", message: `not ${title}` });
  await page.locator(".queue li").nth(4).waitFor();
  assert.deepEqual(await page.locator(".queued").allTextContents(), ["not one", "not two", "alpha", "beta", "gamma"]);

  // The field is rewritten while its text is on its way, and then a steer leaves the picked model.
  const heldAgain = new Promise((resolve) => (release = () => resolve(null)));
  await page.route("**/turns?*", (route) => heldAgain.then(() => route.continue()), { times: 1 });
  await page.locator("#prompt").press("Enter");
  await page.locator("#prompt").fill("");
  await page.keyboard.type("delta again");
  release();
  await page.locator(".queue li", { hasText: "delta" }).waitFor();
  await page.locator(".composer .primary[aria-disabled=false]").waitFor();
  assert.equal(await page.locator("#prompt").inputValue(), "delta again");
  await page.getByLabel("Model", { exact: true }).selectOption("large");
  await press(page, "Steer");
  await page.locator("#prompt:placeholder-shown").waitFor();
  assert.equal(await page.getByLabel("Model", { exact: true }).inputValue(), "large");

  const long = `${"word ".repeat(100)}\nlast line`;
  await send(page, long);
  await page.locator(".queued", { hasText: "word" }).click();
  assert.equal(await page.locator(".queued .verbatim").textContent(), long);
}, NARROW);

testAtBothWidths("a search follows the transcripts, a hit shows its word, and Back keeps the place", async (t, device) => {
  const { daemon, openInbox } = await setUp(t, { device: withHeight(device, 420) });
  for (let count = 0; count < 8; count += 1) await daemon.run(`later-${count}`, "x", { at: "in 9h" });
  const page = await openInbox();
  await page.getByRole("link", { name: "Sessions" }).click();
  const row = page.locator(".row", { hasText: "later-0" });
  await row.scrollIntoViewIfNeeded();
  const place = await row.boundingBox();
  await row.click();
  await page.getByRole("heading", { name: "later-0" }).waitFor();
  await page.goBack();
  await row.and(page.locator(":focus")).waitFor();
  assert.deepEqual(await row.boundingBox(), place);

  await page.getByRole("searchbox").fill("über");
  await page.getByText("No match").waitFor();
  await daemon.run("found", "[[run seq 300; printf '\\303\\234BER\\n'; seq 300]][[say done]]");
  await page.locator(".snippet mark", { hasText: "ÜBER" }).click();
  await until("the word is marked, and in sight", () => page.evaluate(() => {
    const [word] = /** @type {Iterable<Range>} */ (CSS.highlights.get("found") ?? []);
    const box = word?.getBoundingClientRect();
    return box && document.elementFromPoint(box.x + 1, box.y + box.height / 2)?.contains(word.startContainer);
  }));
  await showsAnswer(page, "done");

  await page.goBack();
  await page.locator(".snippet").waitFor();
  await daemon.call("DELETE", "sessions/found");
  await page.getByText("No match").waitFor();
});
