import assert from "node:assert/strict";
import { test } from "node:test";

import { press, send, setUp, showsMode, showsState } from "../support/setup.js";

const PLAN = "Remove src/*/gen/*.rs";
const ASK = `[[tool ToolSearch {"query":"select:ExitPlanMode"}]] [[tool ExitPlanMode ${JSON.stringify({ plan: PLAN })}]]`;

test("with Claude Code, a plan is exact and offered once, and the mode shown is in force", async (t) => {
  const { daemon, openSession } = await setUp(t, { realAgents: true });
  const page = await openSession(await daemon.run("real", "[[say hello]]", { agent: "claude", mode: "acceptEdits" }));
  const offer = page.getByRole("button", { name: "Approve plan", exact: true });
  /** @type {(number: number, state: string) => Promise<void>} */
  const ended = async (number, state) => {
    await page.locator(".end", { hasText: `Turn ${number}` }).waitFor();
    await page.locator(".title .pill", { hasText: new RegExp(state) }).waitFor();
  };
  await showsState(page, "Completed");
  await page.getByLabel("Mode", { exact: true }).selectOption("plan");
  await send(page, ASK);
  assert.equal(await page.locator(".question .source").textContent(), PLAN);
  await page.locator(".question.open [data-key=d]").click();
  await ended(2, "Completed|Stopped by a denial");
  await page.locator(".fold", { hasText: "Denied" }).waitFor();
  assert.equal(await offer.count(), 0);
  await showsMode(page, "plan");

  await send(page, "[[say A smaller plan.]]");
  await press(page, "Approve plan");
  await ended(4, "Completed");
  await showsMode(page, "acceptEdits");

  // This answer names a mode of its own, which therefore holds.
  await page.getByLabel("Mode", { exact: true }).selectOption("plan");
  await send(page, ASK);
  await page.locator(".question.open [data-key=a]").click();
  await ended(5, "Completed");
  await showsMode(page, "default");
  assert.equal(await offer.count(), 0);
});
