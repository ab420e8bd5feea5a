// Holds the one event stream that all tabs share: a browser allows six connections to a host.
// A tab joins by sending its key, and leaves by sending null.

import { follow } from "./stream.js";

/** @type {Set<MessagePort>} */
const tabs = new Set();
/** @type {LinkState} */
let state = "connecting";
let stop = () => {};
let followedKey = "";

/** @param {News} news */
function tellAll(news) {
  if ("state" in news) state = news.state;
  for (const tab of tabs) tab.postMessage(news);
}

addEventListener("connect", (event) => {
  const [tab] = /** @type {MessageEvent} */ (event).ports;
  tab.onmessage = ({ data: key }) => {
    if (key === null) {
      tabs.delete(tab);
      if (tabs.size) return;
      stop();
      state = "connecting";
    } else if (state === "live" && key === followedKey) {
      tabs.add(tab);
      tab.postMessage({ state });
    } else {
      tabs.add(tab);
      stop();
      followedKey = key;
      stop = follow(key, tellAll);
    }
  };
});
