// Runs every case in one process, so that Node and the browser start only once.

import { readdir } from "node:fs/promises";

const cases = await readdir(new URL("cases", import.meta.url));
await Promise.all(cases.map((name) => import(`./cases/${name}`)));
