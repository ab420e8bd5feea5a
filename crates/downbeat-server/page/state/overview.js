// What the report, a race, the trash or the list of schedules shows. It is read only while its view is on screen.

import { timeZone } from "../lib/format.js";
import { get, hasStatus } from "../net/api.js";
import { refresher } from "./link.js";
import { route } from "./route.js";

/** A report reads every session, so events bring a new one only this often. */
const REPORT_PAUSE_MS = 1000;
const CHANGES = /^(session|turn_(started|settled|changes)|queue|interaction_(opened|closed)|usage|goal|race|schedule)/;

/** @type {{ report?: WorkReport, race?: Race | null, schedules?: Schedule[], trash?: DeletedSession[] }} A race is null if there is none. */
export let overview = {};
let reportTimer = 0;

export const reloadOverview = refresher(async () => {
  const shown = overview;
  const { view, period, entrant = "" } = route();
  if (view === "report") shown.report = await get(["report"], { since: period, time_zone: timeZone() });
  else if (view === "schedules") shown.schedules = await get(["schedules"]);
  else if (view === "trash") shown.trash = await get(["trash"]);
  else if (view === "race") shown.race = await readRace(entrant);
});

/** @param {string} entrant */
function readRace(entrant) {
  return get(["sessions", entrant, "race"]).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
    return null;
  });
}

/** Forgets what the last view showed. A read that is under way then goes nowhere. */
export function leaveOverview() {
  overview = {};
}

/** @param {LogEvent} event */
export function noteOverviewEvent({ type }) {
  if (!CHANGES.test(type)) return;
  if (route().view !== "report") return void reloadOverview();
  reportTimer ||= setTimeout(() => {
    reportTimer = 0;
    reloadOverview();
  }, REPORT_PAUSE_MS);
}
