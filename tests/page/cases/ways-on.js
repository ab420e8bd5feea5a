import assert from "node:assert/strict";
import { chmod, rename } from "node:fs/promises";
import { join } from "node:path";

import { live } from "../support/browser.js";
import { makeProject } from "../support/project.js";
import { press, setUp, showsAnswer, showsState, testAtBothWidths } from "../support/setup.js";
import { until } from "../support/until.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** @typedef {import("../support/browser.js").Page} Page */

/** @type {(page: Page) => Promise<void>} */
const showSessions = (page) => page.getByRole("link", { name: /^(Sessions|All sessions)/ }).click();
/** @type {(page: Page, name: string) => import("playwright-core").Locator} */
const row = (page, name) => page.locator(".row", { hasText: name });

testAtBothWidths("a new session has pickers, takes an image, and is never an old one", async (t, device) => {
  const { daemon, context, openInbox } = await setUp(t, { device, agents: { scripted: ["--log", "agent.log"] } });
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const project = await makeProject(daemon, { "src/a": "" });
  const old = await daemon.run("taken", "hello", { cwd: project.cwd });
  await daemon.settled("taken");
  const page = await openInbox();
  const dialog = page.getByRole("dialog");
  await showSessions(page);
  await row(page, "taken").waitFor();
  await press(page, "New session");
  await dialog.locator("textarea").fill("[[settings]] [[cwd]]");
  await dialog.locator("textarea").evaluate((field, pixel) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([Uint8Array.from(atob(pixel), (byte) => byte.charCodeAt(0))], "shot.png", { type: "image/png" }));
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  }, PIXEL);
  await dialog.getByText("shot.png").waitFor();
  await press(dialog, "Browse");
  await press(dialog, "src");
  await dialog.getByLabel("Mode", { exact: true }).selectOption("auto");
  await dialog.getByLabel("Model").selectOption("large");
  await dialog.getByLabel("Name").fill("taken");
  await press(dialog, "Start");
  await dialog.getByRole("alert").getByText("choose another name").waitFor();
  await dialog.getByLabel("Name").fill(old.session.slice(0, 6));
  await press(dialog, "Start");

  const said = `mode=auto model=large${project.cwd}/src`;
  await showsAnswer(page, said);
  assert.equal((await daemon.call("GET", "sessions/taken")).turns.length, 1);
  assert.deepEqual(await page.locator(".notice").allTextContents(), ["Attached: shot.png"]);
  assert.match(await project.read("src/agent.log"), /image/);
  await press(page.locator(".answer"), "Copy this text");
  await page.getByText("Copied.").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), said);

  await showSessions(page);
  await press(page, "New session");
  await dialog.locator("textarea").fill("x");
  await dialog.getByLabel("Set a goal or a budget").check();
  await dialog.getByLabel("Until this passes").fill("true");
  await dialog.getByLabel("Protected paths").fill("../outside");
  await press(dialog, "Start");
  assert.match(await dialog.getByRole("alert").innerText(), /^The protected path "..\/outside" must name/);
});

testAtBothWidths("a slow start is canceled, and a session with uncommitted work is deleted", async (t, device) => {
  const { daemon, openInbox } = await setUp(t, { device });
  const project = await makeProject(daemon, { a: "" });
  await project.work("dirty", "touch new", { worktree: true });
  await project.write(".git/hooks/post-checkout", `#!/bin/sh\nuntil test -e ${daemon.folder}/go; do sleep 0.05; done\n`);
  await chmod(join(project.cwd, ".git/hooks/post-checkout"), 0o755);
  const page = await openInbox();
  const dialog = page.getByRole("dialog");
  await showSessions(page);
  await row(page, "dirty").waitFor();
  await press(page, "New session");
  await dialog.locator("textarea").fill("[[say ran]]");
  await dialog.getByLabel("Name").fill("slow");
  await dialog.getByLabel("Work in a git worktree").check();
  await press(dialog, "Start");
  await press(dialog, "Cancel");
  await until("it is withdrawn", () => daemon.call("GET", "sessions/slow").then((it) => it.stopping || it.status === "closed", () => false));
  await daemon.touch("go");
  await page.getByText("The start was canceled").waitFor();
  const { outcome, text } = await daemon.settled("slow");
  assert.deepEqual([outcome, text], ["canceled", ""]);

  await row(page, "dirty").click();
  if (device.isMobile) await press(page, "Details");
  await press(page, "Delete…");
  await dialog.getByRole("heading", { name: "Delete dirty?" }).waitFor();
  await dialog.locator(".primary").click();
  assert.doesNotMatch(await dialog.getByRole("alert").innerText(), / --/);
  await dialog.getByLabel("Discard the work").check();
  await dialog.locator(".primary").click();
  await page.getByRole("heading", { name: "Sessions" }).waitFor();
  await assert.rejects(daemon.call("GET", "sessions/dirty"), /not_found/);
});

testAtBothWidths("a prompt is sent again after a crash, a lost conversation restarts, and any turn forks", async (t, device) => {
  const { daemon, openSession } = await setUp(t, { device, agents: { scripted: ["--restore", "none"] } });
  const project = await makeProject(daemon, { a: "" });
  const crashOnce = "[[run test -e crashed || { touch crashed; kill -9 $PPID; }]][[settings]]";
  await daemon.run("frail", "[[say first]]", { cwd: project.cwd });
  const page = await openSession(await daemon.run("frail", crashOnce, { mode: "auto" }));
  await press(page, "Send again");
  assert.doesNotMatch(await page.locator(".end", { hasText: "has lost this conversation" }).innerText(), /--/);
  await press(page, "Restart and send again");
  await showsAnswer(page, "mode=auto");
  await showsState(page, "Completed");

  await rename(project.cwd, `${project.cwd}-moved`);
  if (device.isMobile) await press(page, "Details");
  await press(page, "Folder moved…");
  await page.getByRole("dialog").getByLabel("Folder", { exact: true }).fill(`${project.cwd}-moved`);
  await press(page, "Save");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  if (device.isMobile) await press(page, "Details");
  await press(page.locator(".end").first(), "Fork from this turn");
  assert.equal(await page.getByLabel("Last turn to keep").inputValue(), "1");
  const forked = page.waitForResponse("**/collaborations?*");
  await press(page.getByRole("dialog"), "Fork");
  assert.equal((await forked).request().postDataJSON().turn, "1");
  await page.getByText("It remembers the conversation of frail").waitFor();
});

testAtBothWidths("a missing default agent is named, a cleared cookie signs out, and an address keeps its workspace", async (t, device) => {
  const { daemon, context, openInbox } = await setUp(t, { device, defaultAgent: "absent", settings: '[agents.absent]\ncommand = ["/no/such/agent"]' });
  const page = await openInbox();
  await press(page.locator(".empty"), "New session");
  await page.getByRole("alert").getByText("absent is not installed").waitFor();
  assert.equal(await page.getByRole("combobox", { name: "Agent" }).inputValue(), "absent");
  await page.keyboard.press("Escape");

  await context.clearCookies();
  await page.getByRole("link", { name: "Report" }).click();
  await page.getByText("This browser is no longer signed in").waitFor();
  await page.getByLabel("Address or token").fill(`${daemon.origin}/?workspace=other#token=${daemon.token}`);
  await press(page, "Sign in");
  await page.locator(".brand .chip", { hasText: "other" }).waitFor();
  await live(page);
});
