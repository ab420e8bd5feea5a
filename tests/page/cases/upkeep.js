import assert from "node:assert/strict";
import { test } from "node:test";

import { press, setUp } from "../support/setup.js";

test("a session is renamed, deleted, restored under a free name, and erased from the trash", async (t) => {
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
});
