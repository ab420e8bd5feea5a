// Chromium, and tabs that are signed in to a daemon.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

import { PATIENCE_MS } from "./until.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").BrowserContextOptions} Device */

/** @type {Device} */
export const DESKTOP = { viewport: { width: 1360, height: 850 } };
/** @type {Device} */
export const PHONE = { viewport: { width: 375, height: 760 }, isMobile: true, hasTouch: true };
/** @type {Device} As wide as a phone, for what needs a keyboard or a mouse. */
export const NARROW = { viewport: { width: 375, height: 900 } };

const FEATURES_OFF = [
  // Chromium would draw its address bar's menus in a process of their own, for each profile.
  "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,InitialWebUI",
  // This list replaces Playwright's own, of which these keep the browser quiet and predictable.
  "AimEnabled,DestroyProfileOnBrowserClose,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter",
  "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,ThirdPartyStoragePartitioning",
  "AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync",
].join();

export function launch() {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath = names.flatMap((name) => folders.map((at) => join(at, name))).find(existsSync);
  if (!executablePath) throw new Error("these tests need chromium on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", `--disable-features=${FEATURES_OFF}`] });
}

/**
 * A browser profile that notes what no test may cause: a script error, a breach of the content
 * security policy, or a request to anything but the daemon.
 * @param {import("playwright-core").Browser} browser
 * @param {string} origin
 * @param {Device} device
 */
export async function profile(browser, origin, device) {
  // With no GPU, the signs of work going on would be drawn by the processor, all the time.
  const context = await browser.newContext({ locale: "en-GB", reducedMotion: "reduce", ...device });
  context.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const faults = [];
  context.on("weberror", (fault) => faults.push(String(fault.error().stack)));
  context.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
  });
  context.on("request", (request) => {
    if (!request.url().startsWith(`${origin}/`)) faults.push(`requested ${request.url()}`);
  });
  return { context, faults };
}

/** @param {Page} page */
export const live = (page) => page.locator(".link-state.live").waitFor({ state: "attached" });

/**
 * Waits until what slides or fades in has arrived, and is ready for an answer.
 * @param {Page} page
 */
export async function still(page) {
  // Under a dialog, or out of view, a control never gets ready.
  await page.locator("body:has(dialog[open], .shows-details), body:not(:has([data-guarded][aria-disabled=true]))").waitFor();
  await page.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    const arriving = document.getAnimations().filter((one) => one.effect?.getTiming().iterations === 1);
    await Promise.allSettled(arriving.map((one) => one.finished));
  });
}

/** @type {(device: Device, height: number) => Device} */
export const withHeight = (device, height) => ({ ...device, viewport: { width: device.viewport?.width ?? 0, height } });
