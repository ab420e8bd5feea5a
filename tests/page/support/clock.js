// A tab whose time stands still unless a test moves it, so that "too soon" holds on any machine.

import { until } from "./until.js";

/** @typedef {import("playwright-core").Locator} Locator */

/** Longer than every pause that the rule for answers asks for. */
const MOMENT_MS = 1200;
const FRAME_MS = 20;

/** @param {import("./browser.js").Page} page Its context must have the clock installed. */
export async function holdTime(page) {
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 10_000));
  const moment = () => page.clock.runFor(MOMENT_MS);
  /** @param {Locator} locator Time moves a frame at a time, until it is there. */
  const shown = (locator) => until(`${locator} is shown`, () => page.clock.runFor(FRAME_MS).then(() => locator.count()));
  /** @param {Locator} locator */
  const centre = async (locator) => {
    const { x, y, width, height } = await until(`${locator} has a place`, () => locator.boundingBox());
    return /** @type {[number, number]} */ ([x + width / 2, y + height / 2]);
  };
  /** @type {(text: string, gapMs?: number) => Promise<void>} */
  const type = async (text, gapMs = 100) => {
    for (const letter of text) await page.keyboard.type(letter).then(() => page.clock.runFor(gapMs));
  };
  return { moment, shown, centre, type };
}
