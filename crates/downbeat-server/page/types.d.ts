// The parts of the API's objects that the page reads. /v1/openapi.json describes them whole.

type Outcome = "completed" | "failed" | "canceled" | "interrupted";

interface Failure {
  code: string;
  message: string;
  usage_limit?: { resets_at: string | null };
}

interface Usage {
  input_tokens?: number;
  output_tokens?: number;
  cost?: number;
  currency?: string;
  context_used?: number;
  context_size?: number;
}

interface Session {
  id: string;
  name: string;
  agent: string;
  cwd: string;
  worktree: { repository: string; origin: string | null; branch: string; base?: string } | null;
  can_redo: boolean;
  landing: boolean;
  status: "idle" | "running" | "waiting" | "closed";
  stopping: boolean;
  root: string;
  parent: string | null;
  parent_turn: string | null;
  child_kind: "native" | "hosted" | null;
  collaboration: string | null;
  source: string | null;
  children: string[];
  approve: string;
  sandbox: string;
  sandbox_mechanism: string | null;
  mode: string | null;
  model: string | null;
  modes: string[];
  mode_in_force: string | null;
  plan_ready: boolean;
  options: Record<string, string>;
  title: string | null;
  task: string | null;
  goal: Goal | null;
  race: { name: string; winner: string | null } | null;
  hold?: Hold;
  schedule?: string;
  earlier_failure: { number: number; outcome: Outcome } | null;
  agent_session: string | null;
  resume_command: string | null;
  active_turn: string | null;
  can_steer: boolean;
  last_turn: string | null;
  last_outcome: Outcome | null;
  last_error: Failure | null;
  pending: number;
  queued: number;
  paused: number;
  usage: Usage;
  created_at: string;
  updated_at: string;
  last_event_at: string;
}

type Budget = Record<"max_turns" | "max_cost" | "max_tokens" | "max_time_ms", number | null>;

interface Goal {
  id: string;
  session: string;
  status: "active" | "passed" | "paused" | "gave_up" | "canceled" | "completed";
  reason: string | null;
  message: string | null;
  rounds: number;
  checking: boolean;
  stopping: boolean;
  current: boolean;
  check: {
    command: string;
    protect: string[];
    passed: boolean | null;
    failure: string | null;
    output: string;
    snapshot: string | null;
    at: string | null;
  } | null;
  changes: Changes | null;
  usage: Usage;
  turns: number;
  time_ms: number;
  active_since: string | null;
  budget: Budget;
  on_limit: string;
  limit: { agent: string; resets_at: string | null; waits_until: string | null; handed_to: string | null } | null;
}

interface Race {
  name: string;
  status: "active" | "won" | "paused" | "gave_up" | "canceled";
  winner: string | null;
  winner_name: string | null;
  entrants: { session: string; name: string; agent: string; model: string | null; goal: Goal | null }[];
  turns: number;
  cost: number | null;
  tokens: number;
}

interface Hold {
  at: string | null;
  after: string | null;
  after_name: string | null;
}

interface DeletedSession extends Pick<Session, "id" | "name" | "agent" | "cwd" | "worktree" | "task"> {
  deleted_at: string;
  expires_at: string;
}

interface Schedule {
  name: string;
  every_ms: number | null;
  cron: string | null;
  time_zone: string;
  next_at: string | null;
  paused: boolean;
  prompt: string;
  agent: string | null;
  goal: { until?: string } | null;
  runs: number;
  skipped: number;
  last: { session: string | null; error: string | null } | null;
}

interface Tally {
  turns: number;
  failed: number;
  interrupted: number;
  changes: Changes;
  turns_with_changes: number;
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
  other_costs: Record<string, number>;
  turns_without_cost: number;
}

type AgentTally = Tally & { agent: string };

interface WorkReport {
  first_day: string;
  last_day: string;
  totals: Tally;
  sessions: (AgentTally & { id: string; name: string; task: string | null; standing: string; summary: string; updated_at: string })[];
  omitted: number;
  agents: AgentTally[];
  days: (Tally & { day: string; agents: AgentTally[] })[];
}

interface AgentOption {
  id: string;
  name: string;
  value: string;
  choices: string[];
}

interface Offer {
  modes: string[];
  mode: string | null;
  models: string[];
  model: string | null;
  options: AgentOption[];
  commands: { name: string; description: string; hint?: string }[];
}

interface AgentConversation {
  id: string;
  title: string | null;
  session: string | null;
}

interface QueuedPrompt {
  id: string;
  number: number;
  truncated: boolean;
  prompt: string;
  paused: boolean;
  hold?: Hold;
}

interface TurnEnd extends TurnChanges {
  id: string;
  number?: number;
  outcome: Outcome;
  error: Failure | null;
  planned?: boolean;
  usage?: Usage;
  created_at?: string;
  settled_at?: string | null;
}

interface Diff {
  path: string;
  old_text: string | null;
  new_text: string;
}

interface Changes {
  files: number;
  added: number;
  removed: number;
}

interface TurnChanges {
  changes?: Changes | null;
  changes_error?: string | null;
  undone?: boolean;
  rewound?: boolean;
}

interface Turn extends TurnChanges {
  id: string;
  number: number | null;
  prompt: string;
  phase: string;
}

interface HunkLine {
  kind: "context" | "added" | "removed";
  old: number | null;
  new: number | null;
  text: string;
  no_newline: boolean;
}

interface Hunk {
  old_start: number;
  old_lines: number;
  heading: string;
  lines: HunkLine[];
}

interface Comparison {
  added: number;
  removed: number;
  hunks: Hunk[];
}

interface FileChange {
  path: string;
  old_path: string | null;
  status: "added" | "modified" | "deleted" | "renamed";
  added: number;
  removed: number;
  binary: boolean;
  old_mode: string | null;
  new_mode: string | null;
  hunks?: Hunk[];
  truncated: boolean;
}

interface SkippedPath {
  path: string;
  reason: string;
}

interface Changeset {
  files: FileChange[];
  skipped: SkippedPath[];
  warnings: string[];
}

interface UndoReport extends Changeset {
  changes: Changes;
}

interface ToolCall {
  name?: string;
  title?: string;
  kind?: string;
  command?: string;
  paths?: string[];
  diffs?: Diff[];
  input?: unknown;
  denied?: boolean;
}

interface PlanEntry {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

interface Message {
  id: string;
  turn: string;
  role: "user" | "assistant" | "system";
  kind: string;
  status: "open" | "completed" | "failed" | "aborted";
  created_at: string;
  text: string;
  late?: boolean;
  truncated?: boolean;
  tool?: ToolCall;
  plan?: PlanEntry[];
}

interface MessagePage {
  messages: Message[];
  ends: TurnEnd[];
  next: string | null;
  cursor: number;
}

/** One property of a form's JSON Schema. An agent wrote it, so any part may be amiss. */
interface FormField {
  type?: string;
  title?: string;
  description?: string;
  format?: string;
  writeOnly?: boolean;
  default?: unknown;
  [keyword: string]: any;
}

interface Interaction {
  id: string;
  session: string;
  kind: "approval" | "question" | "plan";
  title: string;
  tool?: ToolCall;
  options: { id: string; name: string; kind: string }[];
  schema?: { properties?: Record<string, FormField>; required?: string[] };
  status: "pending" | "answered" | "superseded";
  answer?: { action?: "approve" | "deny"; option?: string; data?: unknown; follow_up?: string };
  created_at: string;
}

interface SearchHit {
  session: string;
  session_name: string;
  message: string;
  at: string;
  snippet: string;
}

interface AgentListing {
  name: string;
  installed: boolean;
  default: boolean;
  install: string | null;
}

/** The other fields depend on `type`. */
interface LogEvent {
  type: string;
  cursor: number;
  at: string;
  workspace: string;
  session: string;
  turn: string;
  [field: string]: any;
}

interface StoreFault {
  kind: "full" | "damaged" | "missing" | "bad_row" | "other";
  message: string;
}

type LinkState = "connecting" | "live" | "down" | "signed_out";

/** What the event stream tells a tab. */
type News = { state: LinkState } | { events: LogEvent[] };

interface VNode {
  tag: string;
  props: Record<string, any>;
  children: (VNode | string | null)[];
}

type Child = VNode | string | number | false | null | undefined | Child[];

interface Token {
  text: string;
  class?: string;
}

type Inline =
  | { type: "text"; text: string }
  | { type: "code"; text: string }
  | { type: "footnote"; text: string }
  | { type: "emphasis" | "strong" | "strikethrough"; content: Inline[] }
  | { type: "link"; target: string; content: Inline[] }
  | { type: "mention"; target: string; content: Inline[] };

type Block =
  | { type: "paragraph"; content: Inline[] }
  | { type: "heading"; level: number; content: Inline[] }
  | { type: "code"; lines: Token[][] }
  | { type: "quote"; title: string | null; blocks: Block[] }
  | { type: "list"; start: number | null; items: ListItem[] }
  | { type: "table"; align: string[]; head: Inline[][]; rows: Inline[][][] }
  | { type: "rule" };

interface ListItem {
  checked: boolean | null;
  blocks: Block[];
}
