import assert from "node:assert/strict";
import { test } from "node:test";

import { PHONE } from "../support/browser.js";
import { makeProject } from "../support/project.js";
import { press, setUp } from "../support/setup.js";

/** @typedef {import("../support/browser.js").Page} Page */

/** @type {(page: Page, path: string) => import("playwright-core").Locator} */
const file = (page, path) => page.locator(`.file[data-path=${JSON.stringify(path)}]`);

/** @param {Page} page */
const openChanges = (page) => page.getByRole("link", { name: "Changes", exact: true }).click();

/**
 * Lets the next call of `route` reach the daemon, and loses its reply.
 * @param {Page} page
 * @param {string} route
 */
function loseReply(page, route) {
  return page.route(`**/v1/sessions/*/${route}?*`, (call) => call.fetch().then(() => call.abort()), { times: 1 });
}

test("a turn's changes are shown file by file, whatever their kind", async (t) => {
  const { daemon, openSession } = await setUp(t, { settings: "[snapshots]\nmax_file_size = '100KB'" });
  const project = await makeProject(daemon, { "old.txt": "one\ntwo\nthree\n", "run.sh": "true\n", "ends.txt": "a\nb\n", "gone.txt": "bye\n" });
  await project.work("work", "echo early > early.txt");
  const turn = await project.work("work", [
    "mv old.txt new.txt", "chmod +x run.sh", "printf 'a\\r\\nb' > ends.txt", "rm gone.txt", "printf 'a\\0b' > data.bin",
    "ln -s run.sh link", "echo '<img src=x>' > '<b>.html'", "seq 2500 > long.txt", "seq 50000 > huge.txt",
  ].join("; "));
  const page = await openSession(turn);
  await page.getByRole("link", { name: "8 files +2504 −3" }).click();

  /** @param {string} path */
  const heading = async (path) => (await file(page, path).locator(".about").innerText()).replaceAll("\n", " ");
  assert.equal(await heading("new.txt"), "old.txt → new.txt");
  assert.equal(await heading("run.sh"), "run.sh now executable");
  assert.equal(await heading("data.bin"), "data.bin binary");
  assert.equal(await heading("link"), "link link");
  assert.equal(await file(page, "gone.txt").locator("del .text").textContent(), "bye");
  assert.equal(await file(page, "<b>.html").locator("ins .text").textContent(), "<img src=x>");
  const endings = await file(page, "ends.txt").locator("ins .line-end").evaluateAll((all) => all.map((one) => one.dataset.name));
  assert.deepEqual(endings, ["CRLF", "no newline"]);
  assert.match(await page.locator(".remarks").innerText(), /1 path left out\s+huge\.txt \(/);
  assert.equal(await file(page, "early.txt").count(), 0);

  const long = file(page, "long.txt");
  assert.equal(await long.locator(".line").count(), 0, "a long file waits until it is asked for");
  await long.getByRole("button").click();
  await press(long, "Show more of 1.5K lines");
  await long.getByText("Show more of 500 lines").waitFor();
  assert.equal(await long.locator(".line").count(), 2000);

  await page.getByLabel("Changes of").selectOption("");
  await file(page, "early.txt").getByText("early", { exact: true }).waitFor();
});

test("comments on lines survive a reload, and reach the agent once, as one prompt", async (t) => {
  const { daemon, openSession } = await setUp(t, { device: PHONE });
  const project = await makeProject(daemon, { "a.txt": "keep\nold\n" });
  const turn = await project.work("work", "printf 'keep\\nnew\\n' > a.txt");
  const page = await openSession(turn);
  await openChanges(page);
  await page.locator("ins .text").tap();
  await page.getByLabel("Your comment on line 2").fill("Why <b>this</b>?");
  await press(page, "Comment on removed line 2");
  await page.getByLabel("Your comment on removed line 2").fill("I liked it.");
  await page.getByLabel("Comment on the whole").fill("Add a test.");

  await project.work("work", "printf 'keep\\nnewer\\n' > a.txt");
  await page.reload();
  assert.equal(await page.locator(".other-comments textarea").inputValue(), "Why <b>this</b>?", "its line has changed since");
  await loseReply(page, "turns");
  await press(page, "Send 3 comments");
  await page.getByText("The daemon did not answer").waitFor();
  await page.reload();
  await page.getByRole("button", { name: "3 comments" }).click();
  await page.locator(".prompt", { hasText: "I reviewed" }).waitFor();

  await daemon.settled("work");
  const { turns } = await daemon.call("GET", "sessions/work");
  assert.deepEqual(turns.slice(2).map((/** @type {any} */ one) => one.prompt), [[
    "I reviewed your changes. Please address these comments.",
    "a.txt, line 2:\n> new\nWhy <b>this</b>?",
    "a.txt, removed line 2:\n> old\nI liked it.",
    "Add a test.",
  ].join("\n\n")]);
  await openChanges(page);
  await page.locator("ins").waitFor();
  assert.equal(await page.locator(".line-comment").count(), 0);

  const shell = await daemon.run("shell", "echo shell > b.txt", { agent: "shell", approve: "all", cwd: project.cwd });
  await page.goto(`${daemon.origin}/#/session?id=${shell.session}&changes=`);
  await file(page, "b.txt").locator("ins").waitFor();
  assert.equal(await page.locator("button.numbers, .review textarea").count(), 0, "the shell would run a comment");
});

test("undo, redo and rewind each happen once, say what they did, and mark their turns", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const project = await makeProject(daemon, { "a.txt": "zero\n" });
  await project.work("work", "echo one > a.txt");
  const page = await openSession(await project.work("work", "echo two > a.txt"));
  const dialog = page.getByRole("dialog");
  const ends = page.locator(".end");

  await press(ends.first(), "Undo this turn");
  await press(dialog, "Undo");
  await dialog.getByText(/Later edits clash[^]*a\.txt/).waitFor();
  assert.equal(await dialog.getByRole("checkbox").count(), 0, "force would not help");
  await press(dialog, "Cancel");

  for (const end of [ends.last(), ends.first()]) {
    await press(end, "Undo this turn");
    await dialog.getByRole("button", { name: "Undo" }).dblclick();
    await dialog.getByText("Undone. 1 file changed.").waitFor();
    await press(dialog, "Done");
    await end.getByText("Undone").waitFor();
  }
  assert.equal(await project.read("a.txt"), "zero\n");

  await openChanges(page);
  await page.getByRole("heading", { name: "No changes" }).waitFor();
  await press(page, "Redo");
  await loseReply(page, "redo");
  await press(dialog, "Redo");
  await dialog.getByText("The daemon did not answer").waitFor();
  await press(dialog, "Redo");
  await press(dialog, "Done");
  assert.equal(await project.read("a.txt"), "one\n", "only the latest undo is taken back");

  await page.getByLabel("Changes of").selectOption({ index: 2 });
  await press(page, "Rewind");
  await press(dialog, "Rewind");
  await dialog.getByText("Rewound. 1 file changed.").waitFor();
  await press(dialog, "Done");
  assert.equal(await project.read("a.txt"), "zero\n");
  await page.getByRole("link", { name: "Transcript" }).click();
  await page.locator(".prompt.rewound").nth(1).waitFor();
  assert.deepEqual(await page.locator(".taken-back").allTextContents(), ["Rewound", "Rewound"]);
});

test("paths and force are offered once the daemon cannot tell whose the changes are", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const project = await makeProject(daemon, { "a.txt": "zero\n", "b.txt": "zero\n" });
  const turn = await daemon.run("work", "[[run echo mine > a.txt]][[say ready]][[wait ../go]]", { cwd: project.cwd });
  const page = await openSession(turn);
  await page.locator(".answer", { hasText: "ready" }).waitFor();
  await project.work("other", "echo theirs > b.txt");
  await project.write("../go", "");
  await openChanges(page);
  await page.getByText(/overlapped with turn 1 of other/).waitFor();
  const dialog = page.getByRole("dialog");

  await press(page, "Undo turn 1");
  assert.equal(await dialog.getByRole("checkbox").count(), 0);
  await press(dialog, "Undo");
  await dialog.getByLabel("a.txt").check();
  await press(dialog, "Undo");
  await press(dialog, "Done");
  assert.deepEqual([await project.read("a.txt"), await project.read("b.txt")], ["zero\n", "theirs\n"]);

  await page.getByLabel("Changes of").selectOption({ index: 1 });
  await press(page, "Rewind");
  await press(dialog, "Rewind");
  await dialog.getByLabel("Force it").check();
  assert.equal(await dialog.getByRole("checkbox").count(), 1, "a rewind takes no paths");
  await press(dialog, "Rewind");
  await press(dialog, "Done");
  assert.equal(await project.read("b.txt"), "zero\n");
});

test("a worktree starts from a branch, shows its present one, and lands only past its check", async (t) => {
  const { daemon, openInbox } = await setUp(t);
  const project = await makeProject(daemon, { "a.txt": "zero\n" });
  await project.git("branch", "release");
  const page = await openInbox();
  const dialog = page.getByRole("dialog");
  const bar = page.locator(".landing");
  await page.getByRole("button", { name: "New session" }).first().click();
  await dialog.getByLabel("What should the agent do?").fill("[[run git switch -c renamed; echo one > a.txt]]");
  await dialog.getByLabel("Folder", { exact: true }).fill(project.cwd);
  await dialog.getByLabel("Work in a git worktree").check();
  await dialog.getByLabel("From", { exact: true }).fill("release");
  await press(dialog, "Start");
  await page.getByRole("link", { name: "1 file" }).click();
  await page.reload();
  await page.getByText("store · renamed").waitFor();

  await press(page, "Land");
  await dialog.getByLabel("Check", { exact: true }).fill("echo '<b>bad</b>'; false");
  await dialog.getByLabel("Message").fill("Count to one");
  await press(dialog, "Land");
  await bar.locator(".bad", { hasText: "<b>bad</b>" }).waitFor();

  await press(bar, "Try again…");
  await dialog.getByLabel("Check", { exact: true }).fill("sleep 600");
  await press(dialog, "Land");
  await page.waitForResponse(async (reply) => reply.url().includes("turns=false") && (await reply.json()).landing);
  await page.reload();
  await press(bar, "Stop landing");
  await bar.locator(".bad", { hasText: "stopped" }).waitFor();
  assert.equal(await project.git("log", "--format=%s", "release"), "Start");

  await press(bar, "Try again…");
  await dialog.getByLabel("Check", { exact: true }).fill("test -e fixed # [[run touch fixed]]");
  await dialog.getByLabel("Ask the agent to fix").check();
  await dialog.getByRole("button", { name: "Land" }).dblclick();
  await bar.getByText(/^Landed on release as \w{8}, after 1 round of fixes/).waitFor();
  assert.equal(await project.git("log", "--format=%s", "release"), "Count to one\nStart");
  assert.equal(await project.git("log", "--format=%s", "main"), "Start");
  await press(page, "Land");
  await dialog.getByLabel("Branch").fill("nowhere");
  await press(dialog, "Land");
  await bar.locator(".bad", { hasText: "nowhere" }).waitFor();
});
