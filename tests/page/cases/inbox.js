import assert from "node:assert/strict";
import { test } from "node:test";

import { PHONE } from "../support/browser.js";
import { press, setUp, showsAnswer } from "../support/setup.js";
import { until } from "../support/until.js";

test("the inbox shows the exact command and diff, and a tap answers one", async (t) => {
  const { daemon, openInbox } = await setUp(t, { device: PHONE });
  await daemon.run("runs", "[[ask ls  *.txt \u202e# gnp]]");
  await daemon.questions(1);
  await daemon.run("edits", "[[edit a.txt 'same\nold\n' 'same\nnew\n']]");
  const page = await openInbox();
  const [runs, edits] = ["runs", "edits"].map((name) => page.getByRole("article", { name }));

  assert.equal(await runs.locator(".command").textContent(), "ls  *.txt U+202E# gnp");
  assert.equal(await edits.locator("del").textContent(), "old");
  assert.equal(await edits.locator("ins").textContent(), "new");
  assert.equal(await page.title(), "(2) Downbeat");
  await edits.getByRole("button", { name: "Allow", exact: true }).tap();

  await page.locator(".receipt", { hasText: "You answered: Allow" }).waitFor();
  assert.match((await daemon.settled("edits")).text, /: yes\n$/);
  await daemon.questions(1);
});

test("a click that loses the race is told what won", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  await daemon.run("race", "[[ask deploy]]");
  const [{ id }] = await daemon.questions(1);
  const page = await openInbox();
  await page.route("**/answer?*", async (route) => {
    await daemon.call("POST", `interactions/${id}/answer`, { choice: "deny" });
    await route.continue();
  });

  await press(page, "Allow");

  await page.getByText("Answered elsewhere: Reject").waitFor();
  assert.equal((await daemon.settled("race")).text, "deploy: no\n");
});

test("a question that the agent withdrew says so", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  await daemon.run("fickle", "[[ask-until gone deploy]]");
  const page = await openInbox();
  await page.locator(".question").waitFor();
  await daemon.touch("gone");
  await page.getByText("The agent no longer waits for this").waitFor();
  assert.equal(await page.locator(".question button").count(), 0);
});

test("the keyboard alone starts, answers, searches and prompts", async (t) => {
  const { daemon, context, openInbox } = await setUp(t);
  await context.clock.install();
  const page = await openInbox();
  // Right after text, a key would be text too.
  const pause = () => page.clock.fastForward(1200);
  /** @type {(keys: string[], focused: string) => Promise<void>} */
  const strike = async (keys, focused) => {
    await pause();
    for (const key of keys) await page.keyboard.press(key);
    await page.locator(`${focused}:focus`).waitFor();
  };

  await strike(["n"], "dialog textarea");
  await page.keyboard.type("[[ask one & two]]");
  await page.keyboard.press("Control+Enter");
  await page.locator(".session .question").nth(1).waitFor();
  await strike(["i"], ".inbox h1");
  await strike(["j"], ".question.current");
  await strike(["a"], ".question.open:has(.command:has-text('two'))");
  await strike(["m"], ".question input");
  await page.keyboard.type("[[say rhubarb]]\n");
  const [{ id }] = await daemon.call("GET", "sessions");
  await until("the message is sent", async () => (await daemon.settled(id)).text === "rhubarb");

  await strike(["/"], "#search");
  await page.keyboard.type("rhubarb");
  await page.locator("mark", { hasText: "rhubarb" }).first().waitFor();
  await strike(["Escape"], "h1");
  await strike(["j"], "a.row");
  await page.keyboard.press("Enter");
  await page.locator(".hit").waitFor();
  await strike(["p"], "#prompt");
  await page.keyboard.type("[[say typed]]\n");
  await showsAnswer(page, "typed");
  assert.match(await page.locator(".answer").first().innerText(), /^one: yes/);
});
