import assert from "node:assert/strict";
import { test } from "node:test";

import { press, send, setUp, showsAnswer } from "../support/setup.js";
import { until } from "../support/until.js";

test("a model and options are chosen before a session and in it, and commands are offered", async (t) => {
  const { daemon, openInbox } = await setUp(t, { agents: { scripted: ["--settings", "dependent"] } });
  const page = await openInbox();
  const review = { name: "review", description: "<b>Reviews</b>" };
  const listing = JSON.stringify({ sessionUpdate: "available_commands_update", availableCommands: [review, { name: "init", description: "" }] });
  await press(page.locator(".empty"), "New session");
  await page.getByLabel("What should the agent do?").fill(`[[settings]] [[update ${listing}]]`);
  await page.getByLabel("Folder", { exact: true }).fill(daemon.folder);
  await press(page, "Choose a model and options");
  await page.getByRole("dialog").getByRole("combobox", { name: "Model" }).selectOption("large");
  await press(page, "Start");
  await showsAnswer(page, "model=large");

  await page.getByRole("combobox", { name: "thinking" }).selectOption("high");
  await page.getByRole("combobox", { name: "fast" }).selectOption("on");
  await send(page, "[[options]]");
  await showsAnswer(page, "thinking=high fast=on");

  const field = page.getByRole("textbox", { name: "Prompt" });
  await field.fill("/");
  await field.press("ArrowDown");
  await field.press("Tab");
  await until("the second is taken", async () => (await field.inputValue()) === "/init ");
  await field.fill("/re");
  await page.getByRole("list", { name: "Commands" }).getByText("<b>Reviews</b>").click();
  await page.getByRole("list", { name: "Commands" }).waitFor({ state: "detached" });
  assert.equal(await page.getByRole("textbox", { name: "Prompt" }).inputValue(), "/review ");
});
