// What is wrong with the daemon's store. No event tells of that, since events need the store.

import { get } from "../net/api.js";
import { refresher } from "./link.js";

export const store = {
  /** @type {StoreFault | null} */
  fault: null,
};

export const reloadStoreFault = refresher(async () => {
  store.fault = (await get(["daemon"])).store_fault ?? null;
});
