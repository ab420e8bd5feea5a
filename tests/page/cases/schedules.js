import assert from "node:assert/strict";
import { test } from "node:test";

import { DESKTOP } from "../support/browser.js";
import { press, setUp, showsAnswer, showsState } from "../support/setup.js";

test("a schedule is added in the browser's time zone, and removed", async (t) => {
  const { daemon, openInbox } = await setUp(t, { device: { ...DESKTOP, timezoneId: "Asia/Tokyo" } });
  const page = await openInbox();
  await page.getByRole("link", { name: "Schedules" }).click();
  await press(page, "New schedule");
  await page.getByLabel("What should the agent do?").fill("<i>Tidy</i> up");
  await page.getByLabel("Name").fill("nightly");
  await page.getByLabel("Repeat").selectOption("cron");
  await page.getByLabel("Cron line (").fill("0 25 * * *");
  await press(page, "Add");
  await page.getByRole("alert").waitFor();
  assert.deepEqual(await daemon.call("GET", "schedules"), []);

  await page.getByLabel("Cron line (").fill("0 3 1 1 *");
  await press(page, "Add");
  const row = page.locator(".schedules li", { hasText: "<i>Tidy</i> up" });
  await row.getByText(/in Asia\/Tokyo. Next: .*3:00/).waitFor();
  assert.match((await daemon.call("GET", "schedules/nightly")).next_at, /-12-31T18:00:00/);

  await press(row, "Remove nightly");
  await press(page.getByRole("dialog"), "Remove");
  await page.getByText("No schedules").waitFor();
});

test("a schedule that another client adds appears, and leads to its last run", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  const page = await openInbox();
  await page.getByRole("link", { name: "Schedules" }).click();
  await page.getByText("No schedules").waitFor();
  await daemon.call("POST", "schedules", { name: "often", every: "1s", turn: { prompt: "[[say ran]][[hang]]", cwd: daemon.folder } });
  await page.getByRole("link", { name: "Last run of often" }).click();
  await showsAnswer(page, "ran");
  await daemon.call("DELETE", "schedules/often");
});

test("a session starts once another has succeeded", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  await daemon.run("first", "[[wait go]][[say done]]");
  const page = await openInbox();
  await page.keyboard.press("n");
  await page.getByLabel("What should the agent do?").fill("[[say second]]");
  await page.getByLabel("Start later").check();
  await page.getByLabel("After this succeeds").selectOption({ label: "first" });
  await press(page, "Start");
  await showsState(page, "Scheduled");
  await page.locator(".queue").getByText("Starts after first").waitFor();
  await daemon.touch("go");
  await showsAnswer(page, "second");
});
