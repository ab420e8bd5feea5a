// Cost or tokens by day, as columns stacked by agent.

import { h } from "../lib/dom.js";
import { compact, cost } from "../lib/format.js";

/** Agents beyond the colours that there are share the last one. */
const COLOURS = 6;
const DATES_NAMED = 5;
const FIGURES_SHOWN = 7;
const DAY_MS = 86_400_000;
const DATE = new Intl.DateTimeFormat([], { month: "short", day: "numeric", timeZone: "UTC" });

/** @typedef {{ name: string, of: (tally: Tally) => number, show: (amount: number) => string }} Measure */

/** @type {Record<string, Measure>} */
export const MEASURES = {
  cost: { name: "Cost", of: (tally) => tally.cost ?? 0, show: (amount) => cost({ cost: amount }) },
  tokens: { name: "Tokens", of: (tally) => tally.input_tokens + tally.output_tokens, show: compact },
};

/** @param {number} place An agent's place in the report. */
export const swatch = (place) => h("span.swatch", { class: series(place) });

/** @param {number} place */
const series = (place) => `series-${Math.min(place, COLOURS - 1)}`;

/**
 * @param {WorkReport} report
 * @param {Measure} measure
 */
export function chart(report, { name, of, show }) {
  const days = everyDay(report);
  const most = Math.max(0, ...report.days.map(of));
  if (most === 0) return h("p.chart.none", null, `No agent reported any ${name.toLowerCase()} in this time.`);
  const top = roundUp(most);
  const agents = report.agents.map(({ agent }) => agent);
  const step = Math.ceil(days.length / DATES_NAMED);
  const columns = days.map(({ day, tally }, place) => {
    const date = DATE.format(Date.parse(day));
    const parts = tally?.agents.filter((part) => of(part) > 0) ?? [];
    parts.sort((one, other) => agents.indexOf(one.agent) - agents.indexOf(other.agent));
    const total = tally ? of(tally) : 0;
    const label = `${date}: ${parts.map((part) => `${part.agent} ${show(of(part))}`).join(", ") || "nothing"}`;
    return h("li", { key: day, title: label },
      h("div.stack", { role: "img", "aria-label": label, vars: { share: total / top } },
        total > 0 && days.length <= FIGURES_SHOWN && h("span.total", null, show(total)),
        parts.map((part) => h("i", { key: part.agent, class: series(agents.indexOf(part.agent)), vars: { share: of(part) / total } })),
      ),
      (days.length <= FIGURES_SHOWN || (days.length - 1 - place) % step === 0) && h("span.date", { "aria-hidden": true }, date),
    );
  });
  return h("figure.chart", { "aria-label": `${name} by day and agent` },
    h("div.scale", { "aria-hidden": true }, [top, top / 2, 0].map((amount) => h("span", null, show(amount)))),
    h("ol", null, columns),
    h("figcaption", null, report.agents.map((tally, place) => of(tally) > 0 && h("span", null, swatch(place), tally.agent))),
  );
}

/**
 * The days of the report, with those on which nothing happened.
 * @param {WorkReport} report
 */
function everyDay({ first_day, last_day, days }) {
  const count = (Date.parse(last_day) - Date.parse(first_day)) / DAY_MS + 1;
  return Array.from({ length: count }, (_, place) => {
    const day = new Date(Date.parse(first_day) + place * DAY_MS).toISOString().slice(0, 10);
    return { day, tally: days.find((one) => one.day === day) };
  });
}

/**
 * The top of a scale that holds `amount`, and whose half is a round figure too.
 * @param {number} amount
 */
function roundUp(amount) {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return unit * ([1, 2, 3, 4, 6, 8].find((multiple) => unit * multiple >= amount) ?? 10);
}
