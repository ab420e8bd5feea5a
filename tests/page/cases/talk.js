import assert from "node:assert/strict";
import { test } from "node:test";

import { press, send, setUp, showsAnswer } from "../support/setup.js";

const FORM = {
  properties: {
    color: { type: "string", title: "Color", oneOf: [{ const: "r", title: "Red" }, { const: "b", title: "<b>Blue</b>" }] },
    extras: { type: "array", title: "Extras", items: { enum: ["logs", "docs"] } },
    port: { type: "integer", title: "Port", minimum: 1024 },
    token: { type: "string", title: "Token", writeOnly: true },
  },
  required: ["color"],
};

test("a form is filled in, keeps its values when one does not fit, and hides its secret", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("asker", `[[form ${JSON.stringify(FORM)}]]`));
  await page.getByLabel("<b>Blue</b>").check();
  await page.getByLabel("docs").check();
  await page.getByLabel("Port").fill("80");
  await page.getByLabel("Token").fill("hunter2-hunter2");
  assert.equal(await page.getByLabel("Token").getAttribute("type"), "password");
  await press(page.locator(".question"), "Send");
  await page.getByRole("alert").getByText("at least 1024").waitFor();
  assert.doesNotMatch(await page.evaluate("JSON.stringify([localStorage, sessionStorage])"), /hunter2/);

  await page.getByLabel("Port").fill("8080");
  await press(page.locator(".question"), "Send");
  await page.locator(".end", { hasText: "Turn 1" }).waitFor();
  const { text } = await daemon.settled("asker");
  assert.deepEqual(JSON.parse(text), { color: "b", extras: ["docs"], port: 8080, token: "[secret]" });
});

test("a form is declined", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("asker", `[[form ${JSON.stringify(FORM)}]]`));
  await press(page.locator(".question"), "Decline");
  await showsAnswer(page, "decline");
});

test("a running turn is steered, and a waiting prompt edited", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const page = await openSession(await daemon.run("busy", "[[steered]]"));
  await send(page, "[[say first draft]]");
  const queue = page.getByRole("region", { name: "Queue" });
  await press(queue, "Edit");
  await page.getByRole("dialog").getByRole("textbox").fill("[[say second draft]]");
  await press(page, "Save");
  await queue.getByText("second draft").waitFor();

  await page.getByRole("textbox", { name: "Prompt" }).fill("go left");
  await press(page, "Steer");
  await showsAnswer(page, "steered: go left");
  await showsAnswer(page, "second draft");
  assert.equal(await page.locator(".message.prompt", { hasText: "go left" }).count(), 1);
});
