import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { press, setUp, showsAnswer } from "../support/setup.js";
import { until } from "../support/until.js";

/** @param {number} lines */
const fenced = (lines) => `\`\`\`\n${"the same line of output, again\n".repeat(lines)}\`\`\``;

/** @param {number} lines */
function version(lines) {
  const sessionUpdate = lines === 1 ? "tool_call" : "tool_call_update";
  const content = [{ type: "content", content: { type: "text", text: fenced(lines) } }];
  return `[[update ${JSON.stringify({ sessionUpdate, toolCallId: "call", title: "grow", status: "in_progress", content })}]]`;
}

test("a tool call that keeps being replaced shows its last version, as it runs and once it ends", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const later = Array.from({ length: 79 }, (_, index) => version(index + 2)).join("");
  const page = await openSession(await daemon.run("grow", `${version(1)}[[wait more]]${later}[[wait end]][[say over]]`));
  await page.locator(".tool_call .fold").click();
  const shows = (/** @type {number} */ lines) =>
    until(`${lines} lines show`, async () => (await page.locator(".tool_call .folded .output").textContent()) === fenced(lines));
  await shows(1);
  await daemon.touch("more");
  await shows(80);
  await daemon.touch("end");
  await daemon.settled("grow");
  await showsAnswer(page, "over");
  await shows(80);
});

test("a schedule that a restore has paused says so, and is resumed", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  await daemon.call("POST", "schedules", { name: "nightly", every: "1d", turn: { prompt: "hi", cwd: daemon.folder } });
  await daemon.kill();
  await writeFile(join(daemon.home, "restored"), "");
  await daemon.start();
  const page = await openInbox();
  await page.getByRole("link", { name: "Schedules" }).click();
  await page.getByText("Paused since the store was restored").waitFor();
  await press(page, "Resume nightly");
  await press(page.getByRole("dialog"), "Resume");
  await page.getByText("Next:").waitFor();
  assert.equal((await daemon.call("GET", "schedules/nightly")).paused, false);
});

test("a fault of the store is shown once a call fails, until it is over", async (t) => {
  const { daemon, context, openSession } = await setUp(t);
  await context.clock.install();
  const page = await openSession(await daemon.run("a", "hi"));
  const message = "the disk is full; make room";
  await page.route("**/v1/daemon?*", (route) => route.fulfill({ json: { store_fault: { kind: "full", message } } }));
  await page.route("**/turns?*", (route) => route.fulfill({ status: 503, json: { error: { code: "store_unavailable", message } } }));
  await page.getByRole("textbox", { name: "Prompt" }).fill("more");
  await page.keyboard.press("Enter");
  const banner = page.locator(".banner", { hasText: "New work cannot be stored. The disk is full; make room." });
  await banner.waitFor();

  await page.unroute("**/v1/daemon?*");
  await page.clock.fastForward(5000);
  await banner.waitFor({ state: "detached" });
});
