import assert from "node:assert/strict";
import { test } from "node:test";

import { makeProject } from "../support/project.js";
import { press, setUp, showsState } from "../support/setup.js";

/** @typedef {import("../support/browser.js").Page} Page */

/** Adds a line to `count` in each round, for a quarter of a dollar. */
const COUNTER = { counter: ["--default", "[[run echo x >> count]][[usage 100 10 0.25]][[say ok]]"] };

/** @type {(page: Page, text: string | RegExp) => Promise<void>} */
const showsGoal = (page, text) => page.locator(".goal p", { hasText: text }).waitFor();

test("a goal is started, pauses at its budget, is resumed with more and ends with a receipt", async (t) => {
  const { daemon, openInbox } = await setUp(t, { agents: COUNTER });
  const project = await makeProject(daemon, { "tests/a": "a\n" });
  const check = "echo '<b>lines</b>'; test $(wc -l < count) -ge 3";
  const page = await openInbox();
  await page.keyboard.press("n");
  await page.getByLabel("What should the agent do?").fill("Count to three");
  await page.getByLabel("Folder", { exact: true }).fill(project.cwd);
  await page.getByLabel("Name").fill("three");
  await page.getByLabel("Set a goal or a budget").check();
  await page.getByLabel("Until this passes").fill(check);
  await page.getByLabel("Protected paths").fill("tests/**\n");
  await page.getByLabel("Max cost").fill("a fiver");
  await press(page, "Start");
  await page.getByRole("alert").filter({ hasText: '"a fiver" is not a cost' }).waitFor();
  assert.deepEqual(await daemon.call("GET", "sessions"), []);

  await page.getByLabel("Max cost").fill("$5");
  await page.getByLabel("Max turns").fill("2");
  await page.getByLabel("Max time").fill("8h");
  await press(page, "Start");
  await showsState(page, "Paused");
  await showsGoal(page, "It has used 2 of 2 turns.");
  const { budget, check: stored } = await daemon.call("GET", "sessions/three/goal");
  assert.deepEqual([budget.max_cost, budget.max_time_ms, stored.protect], [5, 8 * 3_600_000, ["tests/**"]]);
  await page.locator(".details").getByText("$0.50 of $5.00").waitFor();
  await page.getByText("Output of the last check").click();
  assert.equal(await page.locator(".check-output pre").textContent(), "<b>lines</b>");

  await page.getByRole("link", { name: "Inbox" }).click();
  await page.locator("main section", { hasText: "Paused" }).getByRole("link", { name: "three" }).click();
  await press(page, "Resume…");
  await page.getByLabel("Max turns").fill("5");
  await press(page, "Resume");
  await showsGoal(page, `Passed ${check} after 3 rounds, for $0.75.`);
  await showsState(page, "Passed");
  const { snapshot } = (await daemon.call("GET", "sessions/three/goal")).check;
  assert.equal(await page.locator(".details dd code[title]").getAttribute("title"), snapshot);
});

test("a session is given a goal, and Stop ends that during its check", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("slow", "hello"));
  await press(page, "New goal…");
  await page.getByLabel("What should the agent do?").fill("Make it pass");
  await page.getByLabel("Until this passes").fill("sleep 600");
  await press(page, "Start");
  await showsState(page, "Checking");
  await press(page, "Stop");
  await showsState(page, "Canceled");
  assert.equal((await daemon.call("GET", "sessions/slow/goal")).status, "canceled");
});

test("a wait for a usage limit shows its end, and can be stopped", async (t) => {
  const { daemon, openSession } = await setUp(t, { agents: { limited: ["--default", "[[say back]]"] } });
  const refusal = { message: "Refused", data: { errorKind: "rate_limit", resetsAt: new Date(Date.now() + 3_600_000) } };
  const page = await openSession(await daemon.run("night", `[[error-json ${JSON.stringify(refusal)}]]`, { goal: { on_limit: "wait" } }));
  await showsState(page, "Waiting for reset");
  await showsGoal(page, /limited is at its usage limit. The work goes on at .*\d:\d\d/);
  await page.locator(".end", { hasText: "Usage limit" }).waitFor();
  await press(page, "Stop");
  await showsState(page, "Canceled");
});

test("a race is started, and its winner is landed", async (t) => {
  const agents = { idle: ["--default", "[[hang]]"], quick: ["--default", "[[run touch done]][[usage 10 1 0.5]][[say ok]]"] };
  const { daemon, openInbox } = await setUp(t, { agents });
  const project = await makeProject(daemon, { a: "a\n" });
  const page = await openInbox();
  await page.keyboard.press("s");
  await press(page, "Race…");
  await page.getByLabel("What should the agents do?").fill("Make the file");
  await page.getByLabel("Folder", { exact: true }).fill(project.cwd);
  await page.getByRole("combobox", { name: "Agent 2" }).selectOption("quick");
  await page.getByLabel("Until this passes").fill("test -e done");
  await page.getByLabel("Name").fill("dash");
  await press(page, "Start the race");
  await page.getByText("Won by dash-2-quick").waitFor();
  await page.locator(".entrants li", { hasText: "dash-1-idle" }).getByText("Lost the race").first().waitFor();

  await press(page.locator(".winner"), "Land…");
  await press(page.getByRole("dialog"), "Land");
  await page.locator(".landing .good").waitFor();
  assert.equal(await project.git("ls-tree", "--name-only", "main"), "a\ndone");
});
