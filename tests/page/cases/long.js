import assert from "node:assert/strict";
import { test } from "node:test";

import { press, setUp, showsAnswer } from "../support/setup.js";
import { until } from "../support/until.js";

/** @typedef {import("../support/browser.js").Page} Page */

const PAIRS = 5000;
const WINDOW = 400;

/**
 * The numbers of the answers on the page, which must have no gap or repeat.
 * @param {Page} page
 */
async function shownNumbers(page) {
  const numbers = (await page.locator(".answer").allTextContents()).map((text) => Number(text.slice(1)));
  assert.deepEqual(numbers, numbers.map((_, place) => numbers[0] + place));
  assert.ok((await page.locator(".message").count()) <= WINDOW);
  return numbers;
}

/**
 * Scrolls to an edge until more is read. The message at that edge must stay in sight.
 * @param {Page} page
 * @param {"first" | "last"} edge
 */
async function readOn(page, edge) {
  const outermost = page.locator(".answer")[edge]();
  const before = await outermost.evaluate((answer) => {
    answer.scrollIntoView({ block: "center" });
    return answer.textContent ?? "";
  });
  await until("more is shown", async () => (await outermost.textContent()) !== before);
  const box = await page.getByText(before, { exact: true }).boundingBox();
  assert.ok(box && box.y > 0 && box.y < 850, `${before} moved to ${box?.y}`);
  return shownNumbers(page);
}

test("a transcript of 10,000 messages is shown a window at a time", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const pairs = Array.from({ length: PAIRS }, (_, number) => `[[think hm]][[say n${number}]]`);
  const page = await openSession(await daemon.run("long", `[[wait go]]${pairs.join("")}`));
  await daemon.touch("go");
  await daemon.settled("long");
  await showsAnswer(page, `n${PAIRS - 1}`);
  await shownNumbers(page);

  await page.reload();
  await showsAnswer(page, `n${PAIRS - 1}`);
  for (let count = 0; count < 5; count += 1) await readOn(page, "first");
  assert.ok(!(await shownNumbers(page)).includes(PAIRS - 1));
  await readOn(page, "last");
  await press(page, "Latest");
  await showsAnswer(page, `n${PAIRS - 1}`);

  await page.getByRole("link", { name: "Sessions" }).click();
  await page.getByRole("searchbox").fill("n1234");
  await page.locator(".snippet", { hasText: /^n1234$/ }).click();
  assert.equal(await page.locator(".hit").textContent(), "n1234");
  await daemon.kill();
  await page.getByText("Reconnecting").waitFor();
  await Promise.all([page.waitForResponse(/messages\?.*&after=[^&]*&limit=\d{3}/), daemon.start()]);
  assert.ok((await readOn(page, "last")).includes(1234));
});

test("of a huge message only the end is laid out", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("huge", "[[wait go]][[flood 8M]][[say done]]"));
  await daemon.touch("go");
  await showsAnswer(page, "xdone");
  await page.getByText("Run downbeat export for all of it").waitFor();
  assert.equal((await page.locator(".answer pre").textContent())?.length, 50_000);
});
