// Gives each test its own daemon and browser profile, in one browser for the process.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { DESKTOP, PHONE, launch, live, profile } from "./browser.js";
import { Daemon } from "./daemon.js";
import { until } from "./until.js";

export const browser = await launch();
after(() => browser.close());

/**
 * Runs a test on a desktop, and again on `phone`.
 * @param {string} name
 * @param {(t: import("node:test").TestContext, device: import("./browser.js").Device) => Promise<void>} body
 */
export function testAtBothWidths(name, body, phone = PHONE) {
  test(`${name}: desktop`, (t) => body(t, DESKTOP));
  test(`${name}: phone`, (t) => body(t, phone));
}

/**
 * @param {import("node:test").TestContext} t
 * @param {{ device?: import("./browser.js").Device, agents?: Record<string, string[]> } & import("./daemon.js").Extras} [options]
 */
export async function setUp(t, { device = DESKTOP, agents, ...extras } = {}) {
  const daemon = await Daemon.create(agents, extras);
  const { context, faults } = await profile(browser, daemon.origin, device);
  t.after(async () => {
    await context.close();
    await daemon.discard();
    assert.deepEqual(faults, []);
  });

  /** A new tab, signed in, on the inbox. */
  const openInbox = async () => {
    const page = await context.newPage();
    await page.goto(`${daemon.origin}/#token=${daemon.token}`);
    await live(page);
    return page;
  };
  /** @param {{ session: string }} turn */
  const openSession = async ({ session }) => {
    const page = await openInbox();
    await page.goto(`${daemon.origin}/#/session?id=${session}`);
    await page.locator(".message").first().waitFor();
    return page;
  };
  return { daemon, context, faults, openInbox, openSession };
}

/** @typedef {import("./browser.js").Page} Page */

/** @type {(within: Page | import("playwright-core").Locator, name: string) => Promise<void>} */
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();

/** @type {(page: Page, label: string) => Promise<void>} */
export const showsState = (page, label) => page.locator(".title .pill", { hasText: label }).waitFor();

/** @type {(page: Page, mode: string) => Promise<void>} */
export const showsMode = (page, mode) => page.locator(`[aria-label=Mode] option:checked:text-is("${mode}")`).waitFor({ state: "attached" });

/** @type {(page: Page, text: string) => Promise<void>} */
export const showsAnswer = (page, text) => page.locator(".answer", { hasText: text }).waitFor();

/**
 * Waits, because an answer's Markdown may be drawn a moment after the end of its turn.
 * @param {Page} page
 * @param {string} text
 */
export async function showsOnlyAnswer(page, text) {
  const answers = async () => (await page.locator(".answer").allTextContents()).map((one) => one.trim());
  await until("the answer is whole, and there once", async () => (await answers()).join("\n") === text);
}

/**
 * @param {Page} page
 * @param {string} prompt
 */
export async function send(page, prompt) {
  const field = page.getByRole("textbox", { name: "Prompt" });
  await field.fill(prompt);
  await field.press("Enter");
  await page.locator("#prompt:placeholder-shown").waitFor();
}
