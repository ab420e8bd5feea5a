import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { live } from "../support/browser.js";
import { setUp } from "../support/setup.js";
import { until } from "../support/until.js";

test("`ui` prints the address, and gives the browser a ticket that works once", async (t) => {
  const { daemon, context } = await setUp(t);
  const file = join(daemon.scratch, "opened");
  const { stdout } = await daemon.command(["ui"], { BROWSER: `sh -c 'echo "$0" > ${file}'` });
  assert.equal(stdout, `${daemon.origin}/#token=${daemon.token}\n`);
  const link = await until("the browser has its link", () => readFile(file, "utf8").catch(() => ""));
  assert.ok(!link.includes(daemon.token));

  const headers = { authorization: `Bearer ${link.trim().split("=")[1]}`, "downbeat-key": "k".repeat(32) };
  assert.equal((await fetch(`${daemon.origin}/v1/sessions`, { headers })).status, 401);
  const page = await context.newPage();
  await page.goto(link);
  await live(page);
  assert.equal((await fetch(`${daemon.origin}/v1/sign-in`, { method: "POST", headers })).status, 401);
});

test("`ui --json` opens no browser if told not to, or if there is none", async (t) => {
  const { daemon, context } = await setUp(t);
  /** @type {(words: string[], BROWSER: string) => Promise<any>} */
  const ui = async (words, BROWSER) => JSON.parse((await daemon.command(["ui", "--json", ...words], { BROWSER })).stdout);
  assert.equal((await ui([], "true")).opened, true);
  assert.equal((await ui([], "/no/such/browser")).opened, false);
  const { url, opened } = await ui(["--no-open", "--workspace", "other"], "true");
  assert.equal(opened, false);

  const page = await context.newPage();
  await page.goto(url);
  await page.getByText("Start your first session").waitFor();
  await daemon.run("here", "[[ask not this]]");
  await daemon.questions(1);
  await daemon.command(["run", "--workspace", "other", "--session", "there", "[[say hi]]"]);
  await page.getByRole("link", { name: "there" }).getByRole("img", { name: "Completed" }).waitFor();
  assert.equal(await page.getByRole("link").getByText("here", { exact: true }).count(), 0);
});
