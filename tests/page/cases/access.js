import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";

import { live } from "../support/browser.js";
import { browser, press, setUp, showsAnswer } from "../support/setup.js";

test("the token is traded for a cookie that opens nothing by itself", async (t) => {
  const { daemon, context, openInbox } = await setUp(t);
  const page = await openInbox();
  const [cookie, ...others] = await context.cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite, cookie.path, others], [true, "Strict", "/v1", []]);
  const kept = JSON.stringify([page.url(), await context.storageState(), daemon.log]);
  assert.ok(!kept.includes(daemon.token));

  const key = { "downbeat-key": (await page.evaluate(() => localStorage.getItem("downbeat:key"))) ?? "" };
  const sent = { cookie: `${cookie.name}=${cookie.value}` };
  /** @param {Record<string, string>} headers */
  const status = async (headers) => (await fetch(`${daemon.origin}/v1/sessions`, { headers })).status;
  assert.equal(await status({ ...key, ...sent }), 200);
  assert.equal(await status(sent), 401);
  assert.equal(await status(key), 401);
  assert.equal(await status({ ...key, ...sent, origin: "http://127.0.0.1:1" }), 403);
});

test("the page's files need no token, and come with a strict policy", async (t) => {
  const { daemon } = await setUp(t);
  for (const path of ["/", "/main.js", "/net/worker.js"]) {
    const { status, headers } = await fetch(daemon.origin + path);
    assert.equal(status, 200);
    assert.match(headers.get("content-security-policy") ?? "", /^default-src 'none';(?!.*(unsafe|\*|data:|http))/);
  }
  assert.equal((await fetch(`${daemon.origin}/types.d.ts`)).status, 401);
});

test("signing out, or a new token, signs out every tab", async (t) => {
  const { daemon, context, openInbox } = await setUp(t);
  const tabs = [await openInbox(), await openInbox()];
  const areSignedOut = () => Promise.all(tabs.map((tab) => tab.getByText("Sign in to Downbeat").waitFor()));
  await press(tabs[0], "Sign out");
  await areSignedOut();
  assert.deepEqual(await context.cookies(), []);

  await tabs[1].getByLabel("Address or token").fill("wrong");
  await press(tabs[1], "Sign in");
  await tabs[1].getByRole("alert").getByText("not valid").waitFor();
  await tabs[1].getByLabel("Address or token").fill(`${daemon.origin}/#token=${daemon.token}`);
  await press(tabs[1], "Sign in");
  await Promise.all(tabs.map(live));

  await daemon.kill();
  await writeFile(join(daemon.home, "token"), "another");
  await daemon.start();
  await areSignedOut();
  await tabs[0].goto(`${daemon.origin}/#token=another`);
  await Promise.all(tabs.map(live));
});

test("the page works behind a proxy that adds a prefix and rewrites the Host", async (t) => {
  const { daemon } = await setUp(t, { settings: 'allowed_hosts = ["localhost"]' });
  const proxy = createServer((asked, reply) => {
    const path = asked.url?.replace(/^\/agents\//, "/");
    if (path === asked.url) return void reply.writeHead(404).end();
    const headers = { ...asked.headers, host: new URL(daemon.origin).host };
    const passed = request(daemon.origin, { path, headers, method: asked.method }, (answer) => {
      answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    asked.pipe(passed).on("error", () => reply.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const page = await browser.newPage();
  t.after(() => page.close().then(() => proxy.close().closeAllConnections()));
  const { port } = /** @type {import("node:net").AddressInfo} */ (proxy.address());

  await page.goto(`http://localhost:${port}/agents/#token=${daemon.token}`);
  await live(page);
  await daemon.run("far", "[[ask deploy]]");
  await page.locator(".question .primary").click();
  await page.getByRole("link", { name: "far" }).first().click();
  await showsAnswer(page, "deploy: yes");
});
