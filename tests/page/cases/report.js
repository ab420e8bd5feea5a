import assert from "node:assert/strict";
import { test } from "node:test";

import { press, setUp } from "../support/setup.js";

test("the report charts cost by agent, sorts sessions by how they stand, and keeps up", async (t) => {
  const { daemon, openInbox } = await setUp(t, { agents: { dear: [], cheap: [] } });
  const page = await openInbox();
  await page.keyboard.press("r");
  await page.getByText("Nothing to report").waitFor();

  await daemon.run("big", "<b>Big</b> task\n[[usage 1000 200 3]][[say ok]]");
  await daemon.run("small", "[[usage 4000 800 1]][[say ok]]", { agent: "cheap" });
  await daemon.run("small", "[[error It broke]]");
  await Promise.all(["big", "small"].map((name) => daemon.settled(name)));
  await page.locator("section", { hasText: "Went wrong" }).getByRole("link", { name: /small.*It broke/ }).waitFor();
  await page.locator("section", { hasText: "Done" }).getByText("<b>Big</b> task").waitFor();
  await page.locator(".figures").getByText("$4.00").waitFor();

  const heightOf = (/** @type {number} */ place) =>
    page.locator(`.chart i.series-${place}`).evaluate((part) => part.getBoundingClientRect().height);
  await page.getByRole("img", { name: "dear $3.00" }).waitFor();
  assert.equal(Math.round((await heightOf(0)) / (await heightOf(1))), 3);
  await press(page, "Tokens");
  await page.getByRole("img", { name: "cheap 4.8K" }).waitFor();
  assert.equal(Math.round((await heightOf(1)) / (await heightOf(0))), 4);

  await press(page, "7 days");
  await page.locator(".chart li").nth(6).waitFor();
});

test("the list of sessions shows each task, and a failure that a later turn would hide", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  await daemon.run("api", "Fix the login\n[[error It broke]]");
  await daemon.run("api", "Then this");
  await daemon.settled("api");
  const page = await openInbox();
  await page.keyboard.press("s");
  await page.locator("main").getByRole("link", { name: /api ?Fix the login Turn 1 failed earlier.*Completed/ }).waitFor();
});
