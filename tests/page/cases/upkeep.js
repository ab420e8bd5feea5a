import assert from "node:assert/strict";
import { test } from "node:test";

import { press, setUp } from "../support/setup.js";

test("a session is renamed, deleted, restored under a free name, erased from the trash, and pruned", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const turn = await daemon.run("draft", "[[say Kept words]]");
  await daemon.settled("draft");
  const page = await openSession(turn);
  const dialog = page.getByRole("dialog");
  const trash = async () => {
    await press(page, "Delete…");
    await press(dialog, "Move to trash");
    await page.getByRole("link", { name: "Trash" }).click();
  };

  await press(page, "Rename…");
  await dialog.getByLabel("Name").fill("final");
  await press(dialog, "Rename");
  await page.getByRole("heading", { name: "final", exact: true }).waitFor();
  await trash();

  await daemon.run("final", "other");
  await press(page, "Restore final");
  await press(dialog, "Restore");
  assert.doesNotMatch(await dialog.getByRole("alert").innerText(), / --/);
  await dialog.getByLabel("Name").fill("back");
  await press(dialog, "Restore");
  await page.getByText("Kept words", { exact: true }).waitFor();

  await trash();
  await press(page, "Erase back");
  await press(dialog, "Delete for good");
  await page.getByText("The trash is empty").waitFor();
  assert.deepEqual((await daemon.call("GET", "sessions")).map((/** @type {{ name: string }} */ { name }) => name), ["final"]);

  await daemon.settled("final");
  await press(page, "Prune…");
  await dialog.getByLabel("Idle for").fill("0s");
  await press(dialog, "Find them");
  await dialog.getByText("final", { exact: true }).waitFor();
  await press(dialog, "Delete for good");
  assert.equal((await daemon.call("GET", "sessions")).length, 1, "it is not confirmed yet");
  await dialog.getByRole("checkbox").check();
  await press(dialog, "Delete for good");
  await page.getByText("Erased 1 session.").waitFor();
  assert.deepEqual(await daemon.call("GET", "sessions"), []);
});
