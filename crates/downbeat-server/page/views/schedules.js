// Prompts that run again and again: listing, adding and removing them.

import { h } from "../lib/dom.js";
import { plural, sentence, timeZone, wholeUnits, when } from "../lib/format.js";
import { call, post } from "../net/api.js";
import { draft } from "../state/drafts.js";
import { overview, reloadOverview } from "../state/overview.js";
import { sessionAddress } from "../state/route.js";
import { sessions } from "../state/sessions.js";
import { openDialog } from "./dialog.js";
import { folderField, usedFolders } from "./folder.js";
import { agentField, approvalsField, exactField, field, form, given, missingAgent, promptField, readAgents, usualAgent, worktreeFields, worktreeWish } from "./form-parts.js";
import { optionalGoalFields, optionalGoalWish } from "./goal-fields.js";
import { icon } from "./icons.js";
import { empty, iconButton, loading } from "./parts.js";
import { pill, statusOf } from "./status.js";

const SHOWN = 200;
const PROMPT_CHARS = 300;

export function schedulesView() {
  const { schedules } = overview;
  const add = (/** @type {string} */ look) => h(`button.${look}`, { onclick: openNewSchedule }, icon("plus"), "New schedule");
  const none = () => empty(icon("schedules"), "No schedules", "A schedule sends a prompt every so often, or at the times of a cron line.", add("primary"));
  return h("div.page", null,
    h("header", null, h("h1", { tabindex: -1 }, "Schedules"), Boolean(schedules?.length) && add("ghost")),
    schedules ? schedules.length === 0 && none() : loading(),
    schedules && schedules.length > 0 && h("ul.rows.schedules", null, schedules.slice(0, SHOWN).map(row)),
    schedules && schedules.length > SHOWN &&
      h("section", null, h("p", null, `${schedules.length - SHOWN} more are listed by `, h("code", null, "downbeat schedule ls"), ".")),
  );
}

/** @param {Schedule} schedule */
function row(schedule) {
  const { name, prompt, agent, every_ms, cron, time_zone, next_at, paused, goal, runs, skipped, last } = schedule;
  const session = sessions.all.get(last?.session ?? "");
  const history = [agent, plural(runs, "run"), skipped > 0 && `${skipped} skipped`];
  return h("li.row", { key: name },
    h("span.what", null,
      h("span.name.clip", null, name, h("span.task", null, prompt.slice(0, PROMPT_CHARS))),
      h("span.why", null,
        every_ms ? `Every ${wholeUnits(every_ms)}` : [h("code", null, cron), ` in ${time_zone}`],
        goal?.until && [", until ", h("code", null, goal.until), " passes"],
        next_at ? `. Next: ${when(next_at)}.` : paused ? ". Paused since the store was restored." : ". It has no further slot.",
      ),
      last?.error && h("span.why.bad", null, sentence(last.error)),
      h("span.meta", null, history.map((fact) => fact && h("span", null, fact))),
    ),
    session && h("a.last-run", { href: sessionAddress(session.id) }, h("span.unseen-text", null, `Last run of ${name}: `), pill(statusOf(session))),
    paused && h("button.ghost", { "aria-label": `Resume ${name}`, onclick: () => openResume(schedule) }, "Resume"),
    iconButton("delete", `Remove ${name}`, () => openRemove(schedule)),
  );
}

function openNewSchedule() {
  const typed = draft("schedule");
  const folders = usedFolders();
  const isCron = () => typed.get("kind") === "cron";
  /** @param {string} requestId */
  const add = async (requestId) => {
    const turn = {
      prompt: typed.get("prompt"),
      agent: typed.get("agent", usualAgent()) || undefined,
      cwd: typed.get("cwd", folders[0]).trim() || undefined,
      approve: typed.get("approve", "ask"),
      questions: "ask",
      ...worktreeWish(typed),
      ...optionalGoalWish(typed),
    };
    const slots = isCron() ? { cron: given(typed, "cron") } : { every: given(typed, "every") };
    await post(["schedules"], { name: given(typed, "name"), ...slots, time_zone: timeZone(), turn }, requestId);
    reloadOverview();
  };
  readAgents();
  openDialog("New schedule", () => form(typed, "Add", add,
    promptField(typed, "What should the agent do?", true),
    exactField(typed, "name", "Name", { required: true }),
    h("div.pair", null,
      field("Repeat", h("select", typed.bind("kind"), h("option", { value: "" }, "At an interval"), h("option", { value: "cron" }, "By a cron line"))),
      isCron()
        ? exactField(typed, "cron", `Cron line (${timeZone()})`, { required: true, placeholder: "Such as 0 3 * * *" })
        : exactField(typed, "every", "Every", { required: true, placeholder: "Such as 6h" }),
    ),
    folderField(typed, folders),
    h("div.pair", null, agentField(typed), approvalsField(typed)),
    missingAgent(typed.get("agent", usualAgent())),
    worktreeFields(typed),
    optionalGoalFields(typed),
  ));
}

/** @param {Schedule} schedule */
function openResume({ name }) {
  /** @param {string} requestId */
  const resume = (requestId) => post(["schedules", name, "resume"], {}, requestId);
  openDialog(`Resume ${name}?`, () => form(draft(`reschedule:${name}`), "Resume", resume,
    h("p", null, "It runs again from its next slot on. The slots that it missed are left out."),
  ));
}

/** @param {Schedule} schedule */
function openRemove({ name }) {
  /** @param {string} requestId */
  const remove = (requestId) => call("DELETE", ["schedules", name], { headers: { "idempotency-key": requestId } });
  openDialog(`Remove ${name}?`, () => form(draft(`unschedule:${name}`), "Remove", remove,
    h("p", null, "No more of its slots will run. Its sessions stay, and one that is at work goes on."),
  ));
}
