import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { press, send, setUp, showsAnswer, showsState } from "../support/setup.js";

test("a session is started, asks, is answered and completes", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  const page = await openInbox();
  await press(page.locator(".empty"), "New session");
  await page.getByLabel("What should the agent do?").fill("printf '\\033[31m# one\\033[0m\\n  two'");
  await page.getByLabel("Name").fill("first");
  await page.getByRole("dialog").getByRole("combobox", { name: "Agent" }).selectOption("shell");
  await page.getByLabel("Folder", { exact: true }).fill("/no/such/folder");
  await press(page, "Start");
  await page.getByRole("alert").getByText("Cannot work in the folder").waitFor();

  await page.getByLabel("Folder", { exact: true }).fill(daemon.folder);
  await press(page, "Start");
  await showsState(page, "Needs you");
  await page.locator(".question .primary").click();

  await page.locator(".end", { hasText: "Completed" }).waitFor();
  assert.equal(await page.locator(".answer").textContent(), "# one\n  two");
  assert.equal((await daemon.settled("first")).outcome, "completed");
});

test("stopping a turn cancels its tree, and shows as stopping until it has", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("root", "[[hang]]"));
  await press(page, "Delegate");
  await page.getByLabel("What should the child do?").fill("[[on-cancel ignore]][[background-subagent scout [[hang]]]][[hang]]");
  await page.getByLabel("Name").fill("child");
  await press(page.getByRole("dialog"), "Delegate");
  await page.locator(".lane").nth(1).waitFor();

  await press(page, "Stop");
  await showsState(page, "Stopping");
  await page.locator(".lane", { hasText: "child" }).getByRole("img", { name: "Stopping" }).first().waitFor();
  await press(page, "Force stop");

  await showsState(page, "Canceled");
  await page.locator(".lane").getByRole("img", { name: "Canceled" }).first().waitFor();
  const tree = await daemon.call("GET", "sessions/root/tree");
  assert.deepEqual(tree.map((/** @type {any} */ one) => one.active_turn), [null, null, null]);
  assert.deepEqual([tree[0].last_outcome, tree[1].last_outcome], ["canceled", "canceled"]);
});

test("prompts queue, pause on a stop, and are removed or resumed", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("busy", "[[hang]]"));
  await send(page, "[[say dropped]]");
  await send(page, "[[say kept]]");
  const queue = page.getByRole("region", { name: "Queue" });
  await queue.getByText("kept").waitFor();
  await press(queue.getByRole("listitem").first(), "Remove from the queue");
  await queue.getByText("dropped").waitFor({ state: "detached" });

  await press(page, "Stop");
  await queue.getByText("paused").waitFor();
  await press(queue, "Resume");

  await showsAnswer(page, "kept");
  await queue.waitFor({ state: "detached" });
  assert.deepEqual(await page.locator(".answer").allTextContents(), ["kept"]);
});

test("a plan is approved, and the session is forked and deleted", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("source", "[[say hello]]"));
  await showsState(page, "Completed");
  await page.getByLabel("Mode", { exact: true }).selectOption("plan");
  await send(page, "[[plan Read | Write]][[usage 1200 30 0.25]]");
  await press(page, "Approve plan");
  await page.locator(".prompt", { hasText: "Implement the plan." }).waitFor();
  await page.locator(".end").nth(2).waitFor();
  assert.equal(await page.locator(".amount").textContent(), "$0.25");
  assert.equal(await page.getByRole("button", { name: "Approve plan" }).count(), 0);

  await press(page, "Fork");
  await page.getByLabel("Name").fill("branch");
  await press(page.getByRole("dialog"), "Fork");
  await page.getByText("It remembers the conversation of source").waitFor();
  await press(page, "Delete…");
  await press(page, "Move to trash");
  await page.getByRole("heading", { name: "Sessions" }).waitFor();
  await page.getByText("branch").first().waitFor({ state: "detached" });
  assert.equal((await daemon.call("GET", "sessions")).length, 1);
});

test("a plan is not offered below a later turn, however slowly its session is read", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const turn = await daemon.run("planner", "[[plan Read | Write]]", { mode: "plan" });
  const page = await openSession(turn);
  const offer = page.getByRole("button", { name: "Approve plan" });
  await offer.waitFor();
  await page.route(({ pathname }) => /\/sessions(\/[^/]+)?$/.test(pathname), () => {});

  await daemon.run("planner", "[[say otherwise]]");

  await showsAnswer(page, "otherwise");
  assert.equal(await offer.count(), 0);
});

test("a turn whose fate nobody knows is shown as unknown", async (t) => {
  const { daemon, openSession } = await setUp(t);
  // The command's parent is the agent, above which are its guard and its keeper.
  const above = (/** @type {string} */ pid) => `$(cut -d' ' -f4 /proc/${pid}/stat)`;
  const page = await openSession(await daemon.run("lost", `[[say before]][[run echo ${above(above("$PPID"))}]][[hang]]`));
  await page.locator(".fold").click();
  const keeper = Number(await page.locator(".output").textContent());
  const commandLine = await readFile(`/proc/${keeper}/cmdline`, "utf8");
  assert.ok(commandLine.includes("keeper") && commandLine.includes(daemon.home), commandLine);
  process.kill(keeper, "SIGKILL");

  await showsState(page, "Status unknown");
  await page.locator(".end", { hasText: "cannot tell whether this work ran" }).waitFor();
});
