import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { live } from "../support/browser.js";
import { press, setUp, showsAnswer, showsOnlyAnswer, showsState } from "../support/setup.js";
import { until } from "../support/until.js";

/** @param {number} count What `[[stream COUNT]]` says. */
const counting = (count) => Array.from({ length: count }, (_, number) => `${number} `).join("");

test("killing the daemon mid-stream leaves the transcript whole and the draft in place", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const script = "[[wait go]][[stream 600 5]][[wait killed]][[say unseen ]][[touch said]][[wait back]][[stream 600 5]]";
  const page = await openSession(await daemon.run("long", script));
  const field = page.getByRole("textbox", { name: "Prompt" });
  await field.fill("half a thought");
  await daemon.touch("go");
  await showsAnswer(page, "20 21");

  await daemon.kill();
  await page.getByText("Reconnecting to the daemon").waitFor();
  await daemon.touch("killed");
  await until("the agent has spoken to nobody", () => existsSync(join(daemon.folder, "said")));
  await daemon.touch("back");
  await daemon.start();

  await page.locator(".end", { hasText: "Completed" }).waitFor();
  await showsOnlyAnswer(page, `${counting(600)}unseen ${counting(600)}`.trim());
  await page.keyboard.type(", continued");
  await page.reload();
  assert.equal(await field.inputValue(), "half a thought, continued");
});

test("text that arrives while a transcript is being read is shown once", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  const { session } = await daemon.run("racing", "[[say a]][[wait b]][[say b]][[wait c]][[say c]][[wait d]][[say d]]");
  const page = await openInbox();
  /** @param {string} letter */
  const say = async (letter) => {
    await daemon.touch(letter);
    await until(`${letter} is stored`, async () => (await daemon.call("GET", "sessions/racing")).turns[0].text.endsWith(letter));
  };
  await page.route("**/messages?*", async (route) => {
    await say("b");
    const response = await route.fetch();
    await say("c");
    await route.fulfill({ response });
  }, { times: 1 });

  await page.goto(`${daemon.origin}/#/session?id=${session}`);
  await showsAnswer(page, "c");
  await say("d");

  await page.locator(".end").waitFor();
  await showsOnlyAnswer(page, "abcd");
});

test("a prompt whose reply was lost is kept, and runs once when sent again", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("once", "hello"));
  await showsState(page, "Completed");
  await page.route("**/turns?*", (route) => route.fetch().then(() => route.abort()), { times: 1 });

  await page.getByRole("textbox", { name: "Prompt" }).fill("[[count]]");
  await press(page, "Send");
  await page.getByRole("alert").getByText("The daemon did not answer").waitFor();
  await showsAnswer(page, "count=2");
  await press(page, "Send");

  await page.locator("#prompt:placeholder-shown").waitFor();
  assert.equal((await daemon.call("GET", "sessions/once")).turns.length, 2);
});

test("F23: eight tabs share one stream, through a restart and the loss of the first tab", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const turn = await daemon.run("shared", "[[wait go]][[ask deploy]]");
  const tabs = [];
  for (let count = 0; count < 8; count += 1) tabs.push(await openSession(turn));
  const metrics = await fetch(`${daemon.origin}/metrics`, { headers: { authorization: `Bearer ${daemon.token}` } });
  assert.match(await metrics.text(), /^downbeat_event_streams 1$/m);

  await tabs.shift()?.close();
  await daemon.kill();
  await daemon.start();
  await daemon.touch("go");
  for (const tab of tabs) await showsState(tab, "Needs you");
  await press(tabs[6], "Allow");

  for (const tab of tabs) await showsAnswer(tab, "deploy: yes");
});

test("with no shared worker, a tab lets go of its stream while hidden and then catches up", async (t) => {
  const { daemon, context, openSession } = await setUp(t);
  await context.addInitScript("delete globalThis.SharedWorker");
  const page = await openSession(await daemon.run("phone", "[[say one ]][[wait go]][[say two]]"));
  /** @param {boolean} value */
  const hide = (value) => page.evaluate((hidden) => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, value);
  await showsAnswer(page, "one");

  await Promise.all([page.waitForEvent("requestfailed", (request) => request.url().endsWith("/events")), hide(true)]);
  await daemon.touch("go");
  await daemon.settled("phone");
  await hide(false);

  await live(page);
  await page.locator(".end").waitFor();
  await showsOnlyAnswer(page, "one two");
});
