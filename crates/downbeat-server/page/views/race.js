// A race: starting one, and its entrants side by side.

import { h } from "../lib/dom.js";
import { changed, compact, cost, plural } from "../lib/format.js";
import { post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { overview } from "../state/overview.js";
import { SESSIONS, changesAddress, go, raceAddress, sessionAddress } from "../state/route.js";
import { sessions } from "../state/sessions.js";
import { toastError } from "../state/toasts.js";
import { openDialog } from "./dialog.js";
import { folderField, usedFolders } from "./folder.js";
import { agentOptions, approvalsField, exactField, field, form, fromField, given, nameField, promptField, readAgents, usualAgent } from "./form-parts.js";
import { goalFields, goalWish } from "./goal-fields.js";
import { progress } from "./goal.js";
import { icon } from "./icons.js";
import { openLand } from "./land.js";
import { empty, loading, section, singleClick } from "./parts.js";
import { pill, statusOf } from "./status.js";

const FEWEST_ENTRANTS = 2;
const MOST_ENTRANTS = 8;

/** @type {Record<Race["status"], string>} */
const STANDINGS = {
  active: "The first to pass wins",
  won: "Won",
  paused: "Paused: resume an entrant to go on",
  gave_up: "Nobody passed",
  canceled: "Canceled",
};

export function openRace() {
  const typed = draft("race");
  const folders = usedFolders();
  const places = () => Array.from({ length: Number(typed.get("entrants")) || FEWEST_ENTRANTS }, (_, index) => index + 1);
  /** @type {import("./form-parts.js").Deliver} */
  const start = async (requestId, closing) => {
    const entrants = places().map((place) => ({ agent: typed.get(`agent${place}`, usualAgent()), model: given(typed, `model${place}`) }));
    const cwd = typed.get("cwd", folders[0]).trim() || undefined;
    const turn = { prompt: typed.get("prompt"), cwd, from: given(typed, "from"), approve: typed.get("approve", "ask"), questions: "ask", ...goalWish(typed) };
    /** @type {Race} */
    const race = await post(["races"], { entrants, name: given(typed, "name"), turn }, requestId);
    const [{ session }] = race.entrants;
    if (!closing.aborted) return go(raceAddress(session));
    await post(["sessions", session, "race", "cancel"]);
    throw new Error(`the race ${race.name} was canceled`);
  };
  /** @type {(label: string, more: number) => VNode} */
  const resize = (label, more) => h("button.ghost", { key: label, type: "button", onclick: () => typed.set("entrants", String(places().length + more)) }, label);
  readAgents();
  openDialog("New race", () => form(typed, { label: "Start the race", cancels: true }, start,
    h("p", null, "Each entrant gets a worktree and the same task. The first to pass the check wins, and all share one budget."),
    promptField(typed, "What should the agents do?", true),
    folderField(typed, folders),
    h("div.pair", null, places().map((place) => [
      field(`Agent ${place}`, h("select", typed.bind(`agent${place}`, usualAgent()), agentOptions())),
      exactField(typed, `model${place}`, `Model ${place}`, { placeholder: "Its own" }),
    ])),
    h("div", null, places().length < MOST_ENTRANTS && resize("Add an entrant", 1), places().length > FEWEST_ENTRANTS && resize("Remove the last", -1)),
    goalFields(typed, { needsCheck: true }),
    h("div.pair", null, approvalsField(typed), nameField(typed)),
    fromField(typed),
  ));
}

export function raceView() {
  const { race } = overview;
  if (!race) {
    const back = h("a.button", { href: SESSIONS }, "See all sessions");
    return h("div.page", null,
      h("header", { class: "unseen-text" }, h("h1", { tabindex: -1 }, "Race")),
      race === null ? empty(icon("unknown"), "No such race", "Its session was deleted, or it belongs to another workspace.", back) : loading(),
    );
  }
  const { name, status, winner_name, entrants, turns, tokens } = race;
  const cancel = () => post(["sessions", entrants[0].session, "race", "cancel"]).catch(toastError);
  const used = [plural(turns, "turn"), tokens ? `${compact(tokens)} tokens` : "", race.cost ? cost({ cost: race.cost }) : ""];
  return h("div.page", null,
    h("header", null,
      h("h1", { tabindex: -1 }, name),
      h("p", { role: "status" }, STANDINGS[status], winner_name && ` by ${winner_name}`),
      ["active", "paused"].includes(status) && h("button.danger", { onclick: singleClick(cancel) }, icon("stop"), "Stop the race"),
    ),
    h("p", null, sessions.all.get(entrants[0].session)?.task),
    section("Entrants", `${used.filter(Boolean).join(" · ")} in all`, h("ul.entrants", null, entrants.map((one) => entrant(one, race)))),
  );
}

/**
 * @param {Race["entrants"][number]} entrant
 * @param {Race} race
 */
function entrant({ session: id, name, agent, model, goal }, { winner }) {
  const session = sessions.all.get(id);
  const land = () => {
    // The landing is followed under its session's heading.
    go(sessionAddress(id));
    if (session) openLand(session);
  };
  const figures = [agent, model, goal?.changes?.files ? changed(goal.changes) : "", cost(goal?.usage)];
  return h("li.card", { key: id, class: id === winner && "winner" },
    h("header", null, h("a.clip", { href: sessionAddress(id), "data-item": true }, name), session && pill(statusOf(session))),
    h("p.meta", null, figures.map((figure) => figure && h("span.clip", null, figure))),
    h("p.progress", null, goal ? progress(goal) : "Its worktree is being made."),
    h("footer", null,
      h("a.button", { href: changesAddress(id) }, icon("changes"), "Changes"),
      id === winner && h("button.primary", { onclick: land }, icon("land"), "Land…"),
    ),
  );
}
