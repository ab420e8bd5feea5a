import assert from "node:assert/strict";
import { test } from "node:test";

import axe from "axe-core";

import { DESKTOP, PHONE, profile, still } from "../support/browser.js";
import { stage, tour } from "../support/scene.js";
import { browser } from "../support/setup.js";

// A tour is slow, so each width takes one theme. The colours are the same at both.
const TOURS = /** @type {const} */ ([["desktop", DESKTOP, "light"], ["phone", PHONE, "dark"]]);

test("each view passes axe-core and fits the screen", async (t) => {
  const scene = await stage();
  t.after(() => scene.daemon.discard());
  for (const [width, device, colorScheme] of TOURS) {
    await t.test(`${width}, ${colorScheme}`, async (own) => {
      const { context, faults } = await profile(browser, scene.daemon.origin, { ...device, colorScheme });
      own.after(() => context.close());
      await context.addInitScript(axe.source);
      const page = await context.newPage();
      for await (const view of tour(page, scene)) {
        await still(page);
        /** @type {import("axe-core").AxeResults} */
        const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
        faults.push(...violations.flatMap(({ id, nodes }) => nodes.map((node) => `${view}: ${id}: ${node.html}: ${node.failureSummary}`)));
        const tooWide = await page.evaluate(() => {
          const panes = [...document.querySelectorAll("html, .view, .transcript, .details, .files, dialog")];
          return panes.filter((pane) => pane.scrollWidth > pane.clientWidth).map((pane) => pane.className);
        });
        faults.push(...tooWide.map((pane) => `${view}: ${pane} scrolls sideways`));
      }
      assert.deepEqual(faults, []);
    });
  }
});
