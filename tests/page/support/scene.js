// A busy afternoon, played by scripted agents, and a tour of every view of it.

import { live } from "./browser.js";
import { Daemon } from "./daemon.js";
import { makeProject } from "./project.js";
import { until } from "./until.js";

/** @param {object} fields */
const update = (fields) => `[[update ${JSON.stringify(fields)}]]`;

/** @type {(kind: string, title: string, more?: object) => string} */
const tool = (kind, title, more) =>
  update({ sessionUpdate: "tool_call", toolCallId: title, kind, title, status: "completed", ...more });

/** @param {string} text */
const output = (text) => [{ type: "content", content: { type: "text", text } }];

/** @param {Record<string, string>} steps */
function plan(steps) {
  const entries = Object.entries(steps).map(([content, status]) => ({ content, status, priority: "medium" }));
  return update({ sessionUpdate: "plan", entries });
}

const RETRY = {
  type: "diff",
  path: "src/checkout/charge.ts",
  oldText: `export async function charge(order: Order) {
  const key = crypto.randomUUID();
  return retry(() => gateway.charge(order.total, { key }));
}
`,
  newText: `export async function charge(order: Order) {
  // One key for each order, so that a retry never charges twice.
  const key = \`order-\${order.id}\`;
  return retry(() => gateway.charge(order.total, { key }));
}
`,
};
const LIMIT = {
  type: "diff",
  path: "config/limits.toml",
  oldText: '[search]\nper_minute = 600\nkey = "ip"\n',
  newText: '[search]\nper_minute = 120\nburst = 20\nkey = "account"\n',
};
const REPORT = `## What changed

Both slow queries scanned \`orders\`. One **partial index** serves them:

\`\`\`sql
create index orders_open on orders (account_id, created_at) where state = 'open';
\`\`\`

| Query | Before | After |
|---|--:|--:|
| Open orders | 840 ms | 6 ms |
| Daily totals | 1,210 ms | 31 ms |

1. The migration takes no lock.
2. Two things are left:
   - drop the old index, *after* a week
   - remove the query hint

> The figures are from the staging copy.`;

const SCRIPTS = {
  coder: [
    "[[think A double charge points at the retry around the gateway call.]]",
    tool("search", "Search for gateway.charge", { content: output("src/checkout/charge.ts:3") }),
    tool("read", "Read src/checkout/charge.ts"),
    "[[say Found it. Each call of `charge` makes a **new idempotency key**, so the gateway takes a second click for a second order.]]",
    tool("edit", "Edit src/checkout/charge.ts", { content: [RETRY] }),
    tool("execute", "npm test", { rawInput: { command: "npm test -- checkout" }, content: output("24 passed") }),
    "[[usage 48200 3150 0.42]][[wait children]]",
    "[[ask git push origin fix/double-charge]]",
  ],
  tester: ["[[usage 9000 700 0.08]][[tool Write the test]][[hang]]"],
  reviewer: ["[[sleep 2500]][[usage 12000 400 0.11]][[say Refunds already use a stable key. Nothing else calls the gateway.]]"],
  operator: [`[[usage 7000 300 0.06]][[ask-tool ${JSON.stringify({ title: "Limit search by account", kind: "edit", content: [LIMIT] })}]]`],
  analyst: [`[[usage 81000 5200 1.37]][[say ${REPORT}]]`],
  planner: ["[[say I would do it in three steps.]][[plan Add the tokens | Convert the components | Add a switch]]"],
  fixer: ["[[run echo x >> fixes]][[usage 30000 2100 0.35]][[say I fixed one more of them.]]"],
  upgrader: ["[[say Starting with the lock file.]][[error The provider is overloaded]]"],
};
SCRIPTS.coder.unshift(plan({
  "Find the second charge": "completed",
  "Make the key stable": "completed",
  "Add a regression test": "in_progress",
  "Open a pull request": "pending",
}));

export async function stage() {
  const agents = Object.entries(SCRIPTS).map(([name, script]) => [name, ["--default", script.join("")]]);
  const daemon = await Daemon.create({ ...Object.fromEntries(agents), scripted: [] });
  const project = await makeProject(daemon, { [RETRY.path]: RETRY.oldText, [LIMIT.path]: LIMIT.oldText, "docs/pay.md": "# Paying\n" });
  await project.write("../charge.ts", RETRY.newText);
  await project.write("../limits.toml", LIMIT.newText);
  const edits = `cp ${daemon.scratch}/charge.ts src/checkout; cp ${daemon.scratch}/limits.toml config; mv docs/pay.md docs/checkout.md`;
  const ids = {
    review: await project.work("stable-key", `${edits}; printf '\\0' > logo.png; mkfifo queue`, { agent: "scripted", worktree: true }),
    report: await daemon.run("slow-orders", "Why is the orders page slow?", { agent: "analyst" }),
    plan: await daemon.run("dark-mode", "Plan a dark mode.", { agent: "planner", mode: "plan" }),
    failed: await daemon.run("upgrade-node", "Move us to the next Node.", { agent: "upgrader" }),
    busy: await daemon.run("double-charge", "Some customers are charged twice at checkout. Find out why and fix it.", { agent: "coder" }),
  };
  const night = await leaveOvernight(daemon, project.cwd);
  /** @type {(from: string, name: string, agent: string) => Promise<unknown>} */
  const delegate = (from, name, agent) =>
    daemon.call("POST", `sessions/${from}/collaborations`, { kind: "delegate", name, agent, prompt: "Take this part." });
  await until("the coder has its fix", async () => (await daemon.call("GET", "sessions/double-charge")).usage.cost);
  await delegate("double-charge", "audit-refunds", "reviewer");
  await delegate("double-charge", "regression-test", "tester");
  await daemon.settled("audit-refunds");
  await delegate("regression-test", "gateway-mock", "tester");
  await daemon.touch("children");
  await daemon.questions(1);
  await daemon.run("rate-limits", "Limit search by account.", { agent: "operator" });
  await daemon.run("dark-mode-docs", "Document the tokens.", { agent: "tester" });
  await daemon.run("dark-mode-docs", "Then add examples.");
  await daemon.questions(2);
  return { daemon, ids: { ...ids, ...night } };
}

/**
 * A goal that has paused, a race that is won, and work that is still to come.
 * @param {Daemon} daemon
 * @param {string} cwd
 */
async function leaveOvernight(daemon, cwd) {
  const goal = { until: "echo '2 failed, 22 passed'; false", protect: ["tests/**"], budget: { max_turns: 2, max_cost: 5 } };
  const paused = await daemon.run("flaky-tests", "Fix the flaky tests.", { agent: "fixer", cwd, worktree: true, goal });
  const turn = { prompt: "Make the import fast.", cwd, goal: { until: "test -e fixes" } };
  const race = await daemon.call("POST", "races", { name: "import", entrants: [{ agent: "fixer" }, { agent: "tester" }], turn });
  await daemon.run("changelog", "Write the changelog.", { agent: "scripted", after: "flaky-tests" });
  await daemon.call("POST", "schedules", { name: "audit", cron: "0 3 1 1 *", turn: { ...turn, prompt: "Update the dependencies.", agent: "fixer" } });
  for (const name of ["flaky-tests", "import-1-fixer", "import-2-tester"]) await daemon.settled(name);
  return { paused, entrant: race.entrants[0] };
}

/**
 * Shows each view in turn.
 * @param {import("playwright-core").Page} page
 * @param {Awaited<ReturnType<typeof stage>>} scene
 * @returns {AsyncGenerator<string>} The name of the view that is on screen.
 */
export async function* tour(page, { daemon, ids }) {
  /** @type {(address: string, text: string) => Promise<void>} */
  const show = async (address, text) => {
    await page.goto(`${daemon.origin}/#${address}`);
    await page.locator("main").getByText(text).first().waitFor();
  };
  /** @param {string} name */
  const press = (name) => page.getByRole("button", { name }).first().click();

  await show("/", "Sign in to Downbeat");
  yield "sign-in";
  await show(`token=${daemon.token}`, "Limit search by account");
  await live(page);
  await press("Deny and say why");
  await page.getByRole("textbox").fill("Open a pull request instead");
  yield "inbox";
  await press("Discard");
  await press("New session");
  await page.getByRole("option", { name: "coder" }).waitFor({ state: "attached" });
  await page.getByLabel("Folder", { exact: true }).fill(`${daemon.scratch}/store`);
  await press("Browse");
  await page.getByRole("button", { name: "config" }).waitFor();
  yield "new-session";
  await page.keyboard.press("Escape");
  await show("/sessions", "slow-orders");
  yield "sessions";
  await page.getByRole("searchbox").fill("orders");
  await page.getByText("In transcripts").waitFor();
  yield "search";
  await show(`/session?id=${ids.busy.session}`, "Run this command?");
  await press("Edit src/checkout");
  await page.locator(".diff").waitFor();
  await press("Go to the question");
  yield "session";
  if (await page.getByRole("button", { name: "Details" }).isVisible()) {
    await press("Details");
    await page.getByText("gateway-mock").last().waitFor();
    yield "details";
  }
  await show(`/session?id=${ids.report.session}`, "What changed");
  yield "markdown";
  await show(`/session?id=${ids.plan.session}`, "The plan is ready");
  yield "plan";
  await show(`/session?id=${ids.review.session}&changes=${ids.review.id}`, "One key for each order");
  await press("Comment on line 3");
  await page.getByLabel("Your comment on line 3").fill("Is this key unique across shops?");
  yield "review";
  await press("Land");
  await page.getByLabel("Message").waitFor();
  yield "land";
  await page.keyboard.press("Escape");
  await show(`/session?id=${ids.failed.session}`, "The provider is overloaded");
  yield "failed";
  await show("/sessions", "Sessions");
  await page.getByRole("searchbox").fill("");
  await page.locator("main").getByText("dark-mode-docs").click();
  await page.getByText("Then add examples.").waitFor();
  yield "queue";
  await show(`/session?id=${ids.paused.session}`, "It has used 2 of 2 turns");
  await page.getByText("I fixed one more").first().waitFor();
  yield "goal";
  await show(`/race?id=${ids.entrant.session}`, "Won by");
  yield "race";
  await show("/report?since=7d", "By day and agent");
  yield "report";
  await show("/schedules", "Update the dependencies.");
  yield "schedules";
  await press("New schedule");
  await page.getByLabel("Set a goal or a budget").check();
  yield "new-schedule";
  await page.keyboard.press("Escape");
  await show("/session?id=gone", "No such session");
  yield "missing";
}
