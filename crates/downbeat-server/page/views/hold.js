// A prompt that waits for a time, or for another session.

import { h } from "../lib/dom.js";
import { timeZone, when } from "../lib/format.js";
import { sessions } from "../state/sessions.js";
import { checkbox, exactField, field, given } from "./form-parts.js";
import { groupOf } from "./status.js";

/** @typedef {import("../state/drafts.js").Draft} Draft */

const SESSIONS_OFFERED = 50;

/** @param {Hold} hold */
export function holdText({ at, after, after_name }) {
  return `Starts ${[at && `at ${when(at)}`, after && `after ${after_name ?? "another session"}`].filter(Boolean).join(", and ")}`;
}

/** @param {Draft} typed */
export function holdFields(typed) {
  const underWay = sessions.byRecency.filter((one) => !one.parent && ["Needs you", "Working", "Scheduled"].includes(groupOf(one)));
  const chosen = sessions.all.get(typed.get("after"));
  const offered = [...new Set([...underWay.slice(0, SESSIONS_OFFERED), ...(chosen ? [chosen] : [])])];
  return [
    checkbox(typed, "is_held", "Start later"),
    typed.get("is_held") && h("div.pair", null,
      exactField(typed, "at", "At", { placeholder: "Such as 3am, or in 2h" }),
      field("After this succeeds", h("select", typed.bind("after"),
        h("option", { value: "" }, "Nothing"),
        offered.map(({ id, name }) => h("option", { key: id, value: id }, name)),
      )),
    ),
  ];
}

/** @param {Draft} typed */
export function holdWish(typed) {
  if (!typed.get("is_held")) return {};
  const at = given(typed, "at");
  return { at, time_zone: at && timeZone(), after: given(typed, "after") };
}
