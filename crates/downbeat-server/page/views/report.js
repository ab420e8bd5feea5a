// What ended, what waits, what changed and what it cost.

import { h } from "../lib/dom.js";
import { ago, changed, compact, cost, plural, sentence } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { overview } from "../state/overview.js";
import { go, reportAddress, route, sessionAddress } from "../state/route.js";
import { sessions } from "../state/sessions.js";
import { MEASURES, chart, swatch } from "./chart.js";
import { icon } from "./icons.js";
import { empty, loading, section } from "./parts.js";
import { pill, statusOf } from "./status.js";

const PERIODS = { "24h": "24 hours", "7d": "7 days", "30d": "30 days" };
/** @type {Record<string, string>} */
const STANDINGS = { needs_you: "Needs you", failed: "Went wrong", done: "Done", canceled: "Canceled", working: "Working", scheduled: "Scheduled" };

/** @type {string | undefined} What the chart shows, once that has been chosen. */
let chosenMeasure;

export function reportView() {
  const { report } = overview;
  return h("div.page", null,
    h("header", null, h("h1", { tabindex: -1 }, "Report"), switcher("Period", PERIODS, route().period, (period) => go(reportAddress(period)))),
    report ? content(report) : loading(),
  );
}

/** @param {WorkReport} report */
function content(report) {
  if (report.sessions.length === 0) return empty(icon("report"), "Nothing to report", "No turn ended in this time, and nothing waits.");
  const groups = Object.entries(STANDINGS).map(([standing, title]) => {
    const members = report.sessions.filter((one) => one.standing === standing);
    return members.length > 0 && section(title, members.length, h("ul.rows", null, members.map(row)));
  });
  return [
    figures(report.totals),
    report.agents.length > 0 && spending(report),
    groups,
    report.omitted > 0 && h("section", null, h("p.meta", null, `${plural(report.omitted, "more session")} in the figures, and not listed.`)),
  ];
}

/** @param {Tally} totals */
function figures(totals) {
  const { turns, failed, interrupted, changes, turns_with_changes, turns_without_cost, input_tokens, output_tokens } = totals;
  /** @type {(name: string, figure: Child, note: Child) => VNode} */
  const figure = (name, amount, note) => h("div.card", null, h("dt", null, name), h("dd.amount", null, amount), h("dd.aside", null, note));
  return h("dl.figures", null,
    figure("Cost", costs(totals) || "–", turns_without_cost > 0 && `${plural(turns_without_cost, "turn")} reported none`),
    figure("Turns", turns, failed + interrupted > 0 && `${failed + interrupted} went wrong`),
    figure("Lines changed", `+${compact(changes.added)} −${compact(changes.removed)}`, `in ${plural(turns_with_changes, "turn")}`),
    figure("Tokens", compact(input_tokens + output_tokens), `${compact(output_tokens)} of them out`),
  );
}

/** @param {WorkReport} report */
function spending(report) {
  const shown = chosenMeasure ?? (report.totals.cost ? "cost" : "tokens");
  const choose = (/** @type {string} */ measure) => {
    chosenMeasure = measure;
    redraw();
  };
  const rows = report.agents.map((tally, place) => h("tr", { key: tally.agent },
    h("th", { scope: "row" }, swatch(place), tally.agent),
    h("td", null, tally.turns),
    h("td.changes", null, changesOf(tally)),
    h("td", null, MEASURES.tokens.of(tally) ? compact(MEASURES.tokens.of(tally)) : "–"),
    h("td", null, costs(tally) || "–"),
  ));
  const headings = ["Agent", "Turns", "Changes", "Tokens", "Cost"].map((name) => h("th", { scope: "col", class: name.toLowerCase() }, name));
  return h("section.spending.card", null,
    h("header", null, h("h2.label", null, "By day and agent"), switcher("Chart", { cost: "Cost", tokens: "Tokens" }, shown, choose)),
    chart(report, MEASURES[shown]),
    h("table.by-agent", null, h("thead", null, h("tr", null, headings)), h("tbody", null, rows)),
  );
}

/** @param {WorkReport["sessions"][number]} tally */
function row(tally) {
  const { id, name, agent, task, summary, turns, updated_at } = tally;
  const session = sessions.all.get(id);
  const details = [agent, turns > 0 && plural(turns, "turn"), changesOf(tally), costs(tally)];
  return h("li", { key: id },
    h("a.row", { href: sessionAddress(id), "data-item": true },
      h("span.what", null,
        h("span.name.clip", null, name, h("span.task", null, task)),
        summary && h("span.why", null, sentence(summary)),
        h("span.meta", null, details.map((detail) => detail && h("span.clip", null, detail))),
      ),
      session && pill(statusOf(session)),
      h("time.figure", { datetime: updated_at }, ago(updated_at)),
    ),
  );
}

/** @param {Tally} tally */
function costs({ cost: dollars, other_costs }) {
  const all = Object.entries({ ...(dollars !== null && { USD: dollars }), ...other_costs });
  return all.map(([currency, amount]) => cost({ cost: amount, currency })).join(" + ");
}

/**
 * Several turns may have changed one file, so their files are not counted.
 * @param {Tally} tally
 */
function changesOf({ changes, turns_with_changes }) {
  if (turns_with_changes === 0) return "";
  return turns_with_changes === 1 ? changed(changes) : `+${changes.added} −${changes.removed}`;
}

/**
 * @param {string} name
 * @param {Record<string, string>} choices Their labels.
 * @param {string | undefined} chosen
 * @param {(choice: string) => void} choose
 */
function switcher(name, choices, chosen, choose) {
  return h("div.switcher", { role: "group", "aria-label": name }, Object.entries(choices).map(([choice, label]) =>
    h("button.ghost", { "aria-pressed": choice === chosen, onclick: () => choose(choice) }, label),
  ));
}
