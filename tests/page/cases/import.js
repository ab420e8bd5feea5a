import { test } from "node:test";

import { press, send, setUp, showsAnswer } from "../support/setup.js";

test("a conversation is found, imported with its history and carried on", async (t) => {
  const { daemon, openInbox } = await setUp(t, { agents: { keeping: ["--log", "agent.log"] } });
  await daemon.call("POST", "sessions/old/turns", { prompt: "the old prompt", agent: "keeping", cwd: daemon.folder });
  await daemon.settled("old");
  await daemon.call("DELETE", "sessions/old");

  const page = await openInbox();
  await page.keyboard.press("s");
  await press(page, "Import…");
  await page.getByLabel("Folder", { exact: true }).fill(daemon.folder);
  await page.getByRole("dialog").getByRole("combobox", { name: "Agent" }).selectOption("keeping");
  await press(page, "Find conversations");
  await page.getByRole("combobox", { name: "Conversation" }).selectOption({ label: "the old prompt" });
  await press(page.getByRole("dialog"), "Import");

  await showsAnswer(page, "replayed");
  await send(page, "[[count]]");
  await showsAnswer(page, "count=2");
});
