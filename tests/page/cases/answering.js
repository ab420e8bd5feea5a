import assert from "node:assert/strict";

import { NARROW, withHeight } from "../support/browser.js";
import { holdTime } from "../support/clock.js";
import { setUp, testAtBothWidths } from "../support/setup.js";
import { until } from "../support/until.js";

/** @typedef {import("../support/browser.js").Page} Page */

/** @type {(page: Page, command: string) => import("playwright-core").Locator} */
const card = (page, command) => page.locator(".question", { has: page.locator(".command", { hasText: command }) });
/** @type {(within: Page | import("playwright-core").Locator, name: string) => import("playwright-core").Locator} */
const button = (within, name) => within.getByRole("button", { name, exact: true });

/**
 * An inbox with time held, in which the session `asker` asks to run `commands`.
 * @param {import("node:test").TestContext} t
 * @param {string[]} commands
 * @param {import("../support/browser.js").Device} device
 */
async function asked(t, commands, device) {
  const { daemon, context, openInbox } = await setUp(t, { device });
  await context.clock.install();
  await daemon.run("asker", `[[ask ${commands.join(" & ")}]]`);
  const questions = await daemon.questions(commands.length);
  /** @type {number[]} The statuses that the page's next answers fail with. 0 is a lost connection. */
  const failures = [];
  await context.route("**/answer?*", (route) => {
    const status = failures.shift();
    if (status === undefined) return route.continue();
    return status ? route.fulfill({ status, json: { error: { message: "refused" } } }) : route.abort();
  });
  const page = await openInbox();
  await card(page, commands[0]).waitFor();
  const time = await holdTime(page);
  await time.moment();
  /** @param {number} place */
  const denyElsewhere = (place) => daemon.call("POST", `interactions/${questions[place].id}/answer`, { choice: "deny" });
  /** Denies what is still open, and gives what the agent was told in its first turn. */
  const told = async () => {
    await time.moment();
    for (const { id } of await daemon.call("GET", "interactions")) await daemon.call("POST", `interactions/${id}/answer`, { choice: "deny" });
    await daemon.settled("asker");
    return (await daemon.call("GET", "sessions/asker/turns/1")).text.trim().split("\n");
  };
  return { daemon, page, failures, denyElsewhere, told, ...time };
}

testAtBothWidths("text is never a shortcut, wherever the focus is and however slowly it is typed", async (t, device) => {
  const { daemon, page, told, moment, shown, centre, type } = await asked(t, ["git push --force"], device);
  await shown(page.locator(".question.current"));
  await type("add a test");
  await shown(page.getByText("that key came among others"));
  await moment();
  await type("i a", 1100);

  const { session } = await daemon.run("other", "hello");
  await page.goto(`${daemon.origin}/#/session?id=${session}`);
  await shown(page.locator(".end"));
  await page.locator("#prompt").fill("first");
  await shown(button(page, "Send"));
  await moment();
  await page.mouse.click(...(await centre(button(page, "Send"))));
  await shown(page.locator("#prompt:placeholder-shown"));
  await type("fix a");
  await page.mouse.click(...(await centre(page.locator("h1"))));
  await moment();
  await type("x in a", 1100);

  assert.equal(await page.locator("#prompt").inputValue(), "fix ax in a");
  assert.deepEqual(await told(), ["git push --force: no"]);
}, NARROW);

testAtBothWidths("a denial that is being typed allows nothing, and is never lost", async (t, device) => {
  const { daemon, page, failures, denyElsewhere, told, moment, shown, centre, type } = await asked(t, ["one", "two", "three"], device);
  const field = (/** @type {string} */ command) => card(page, command).getByRole("textbox");
  await type("mnot th");
  await denyElsewhere(0);
  await shown(card(page, "one").getByText("This text was not sent"));
  await page.clock.runFor(7000);
  await type("at", 1100);
  assert.equal(await field("one").inputValue(), "not that");

  await page.keyboard.press("Escape");
  await type("jmuse");
  await page.keyboard.press("Escape");
  await type("m a");
  await page.keyboard.press("Escape");
  await moment();
  await type("a", 1100);
  for (const status of [400, 0]) {
    failures.push(status);
    await page.keyboard.press("Enter");
    await shown(page.getByText(status ? "Refused." : "The daemon did not answer"));
    await moment();
    await type("a", 1100);
  }
  assert.equal(await field("two").inputValue(), "use aaaa");

  await page.mouse.dblclick(...(await centre(button(page, "Deny and send"))));
  await shown(card(page, "two").getByText("You answered: Reject"));
  await page.clock.runFor(7000);
  await type("a add a", 1100);
  assert.equal(await field("two").count(), 0);
  await page.mouse.click(...(await centre(button(page, "Send as a prompt"))));
  await shown(page.getByText("asker gets it as a prompt"));

  assert.deepEqual(await told(), ["one: no", "two: no", "three: no"]);
  const { turns } = await daemon.call("GET", "sessions/asker");
  assert.deepEqual(turns.slice(1).map((/** @type {any} */ turn) => turn.prompt), ["use aaaa", "not that"]);
}, NARROW);

testAtBothWidths("no question slides under a click, and none takes one before it is still", async (t, device) => {
  const { daemon, page, denyElsewhere, told, moment, shown, centre } = await asked(t, ["one", "two", "three", "four"], withHeight(device, 1300));
  /** @param {[number, number]} at */
  const hit = (at) => (device.hasTouch ? page.touchscreen.tap(...at) : page.mouse.click(...at));
  const allow = (/** @type {string} */ command) => centre(button(card(page, command), "Allow"));
  const [one, two, three] = await Promise.all(["one", "two", "three"].map(allow));
  await hit(one);
  await shown(card(page, "one").getByText("You answered"));
  await moment();
  assert.deepEqual(await allow("two"), two);
  await denyElsewhere(1);
  await shown(card(page, "two").getByText("Answered elsewhere"));
  await page.clock.runFor(7000);
  await hit(two);
  await hit(three);
  await shown(card(page, "three").getByText("You answered"));

  // The banner pushes every question down.
  await daemon.kill();
  await shown(page.getByText("Reconnecting to the daemon"));
  await daemon.start();
  await hit(await allow("four"));
  await shown(page.getByText("had only just appeared or moved"));
  assert.deepEqual(await told(), ["one: yes", "two: no", "three: yes", "four: no"]);
});

testAtBothWidths("a key answers only the outlined question, in sight and still", async (t, device) => {
  const { page, denyElsewhere, told, moment, shown, type } = await asked(t, ["one", "two", "three", "four"], withHeight(device, 420));
  // First only its buttons show, and then nothing of it.
  for (const top of [215, 2000]) {
    await page.locator(".view").evaluate((view, to) => view.scrollTo(0, to), top);
    await moment();
    await type("a");
    await shown(page.getByText("the question was out of sight"));
    await page.clock.runFor(8000);
  }
  await type("d", 300);
  await shown(card(page, "two").and(page.locator(".current")));
  await type("a");
  await page.clock.runFor(8000);
  await denyElsewhere(1);
  await shown(card(page, "two").getByText("Answered elsewhere"));
  await page.clock.runFor(8000);
  await type("aja", 1500);
  await shown(card(page, "three").getByText("You answered: Allow"));
  assert.deepEqual(await told(), ["one: no", "two: no", "three: yes", "four: no"]);
}, NARROW);

testAtBothWidths("removing a queued prompt removes that one, and never stops a turn", async (t, device) => {
  const { daemon, context, openSession } = await setUp(t, { device });
  await context.clock.install();
  const turn = await daemon.run("busy", "[[wait go]]");
  for (const prompt of ["[[hang]]", "second", "third"]) await daemon.run("busy", prompt);
  const page = await openSession(turn);
  const { moment, shown, centre } = await holdTime(page);
  const remove = button(page, "Remove from the queue");
  await shown(remove);
  await moment();
  const last = await centre(remove.last());
  await page.mouse.click(...last);
  await shown(page.locator(".queue .note", { hasText: "2" }));
  await page.mouse.click(...last);
  await moment();
  await page.mouse.move(...last).then(() => page.mouse.down({ clickCount: 2 })).then(() => page.mouse.up({ clickCount: 2 }));

  await page.route("**/queue/*", async (route) => {
    await daemon.touch("go");
    await until("it has started", async () => (await daemon.call("GET", "sessions/busy/turns/2")).phase === "running");
    await route.continue();
  });
  await page.mouse.click(...(await centre(remove.first())));
  await shown(page.getByText("had already started, and goes on"));
  const { turns } = await daemon.call("GET", "sessions/busy");
  assert.deepEqual(turns.slice(1).map((/** @type {any} */ one) => [one.prompt, one.phase]), [["[[hang]]", "running"], ["second", "queued"]]);
}, NARROW);
