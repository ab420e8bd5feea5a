// Writes a picture of each view, in both themes and at both widths, to target/screenshots.

import { join } from "node:path";

import { DESKTOP, PHONE, launch, profile, still } from "./support/browser.js";
import { REPOSITORY } from "./support/daemon.js";
import { stage, tour } from "./support/scene.js";

const [browser, scene] = await Promise.all([launch(), stage()]);
try {
  for (const [width, device] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
    for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
      const { context } = await profile(browser, scene.daemon.origin, { ...device, colorScheme });
      const page = await context.newPage();
      for await (const view of tour(page, scene)) {
        await still(page);
        await page.screenshot({ path: join(REPOSITORY, "target/screenshots", `${width}-${colorScheme}-${view}.png`) });
      }
      await context.close();
    }
  }
} finally {
  await browser.close();
  await scene.daemon.discard();
}
