//! Every bound in this crate. `docs/settings.md` lists those that a user can meet.

use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The longest line that an agent may write.
pub const LINE_BYTES: usize = 64 * MIB;
/// The longest line that carries a prompt: the largest one, with every character escaped.
pub const PROMPT_LINE_BYTES: usize = 256 * MIB;
/// The most that a prompt's blocks should take. The official TypeScript SDK reads no message over
/// 32 MiB, and the rest of the request needs some of that.
pub const PROMPT_MESSAGE_BYTES: usize = 32 * MIB - 4 * KIB;
/// How deeply a message may nest. Reports, events and replies wrap its parts in further levels, and
/// `serde_json` reads back no more than 127.
pub const JSON_DEPTH: usize = 100;
/// How much of the end of an agent's stderr is kept.
pub const STDERR_TAIL_BYTES: usize = 4 * KIB;
/// How much of a stray line a diagnostic quotes.
pub const DIAGNOSTIC_BYTES: usize = KIB;
/// How many diagnostics one turn gets.
pub const DIAGNOSTICS: usize = 100;
/// How many lines may wait for an agent or a keeper to read them.
pub const UNSENT_LINES: usize = 1024;
/// How many questions may wait for an answer at once.
pub const PENDING_QUESTIONS: usize = 256;
/// How many answers' secret values are held for one question, until one of them wins.
pub const HELD_SECRETS: usize = 32;
/// How many ended turns and closed questions are remembered, so that a repeat is recognised.
pub const RECENT_ITEMS: usize = 1024;
/// How many tool calls of one turn are tracked; past that, the oldest is forgotten.
pub const TOOL_CALLS: usize = 4096;
/// How many sub-agents of one agent may be at work at once.
pub const SUBAGENTS: usize = 256;
/// The most that an agent may replay of a conversation that is imported.
pub const IMPORT_BYTES: usize = 128 * MIB;
/// The most pages that are read of an agent's list of conversations.
pub const LIST_PAGES: usize = 1000;

/// Unacknowledged reports in memory, past which the agent is no longer read.
pub const OUTBOX_BYTES: usize = 2 * MIB;
/// The size up to which chunks of one message are joined into one report.
pub const JOINED_BYTES: usize = 64 * KIB;
/// The size after which a batch of reports ends.
pub const BATCH_BYTES: usize = MIB;
/// The most reports in a batch.
pub const BATCH_REPORTS: usize = 512;
/// Unacknowledged reports on disk, past which a keeper spools no more.
pub const SPOOL_BYTES: u64 = 256 * MIB as u64;
/// The size after which a spool starts a new file.
pub const SEGMENT_BYTES: u64 = MIB as u64;
/// How many calls a keeper works on at once.
pub const KEEPER_CALLS: usize = 256;

/// How long a cancel waits for the agent before it replies that the stop is unconfirmed.
pub const CANCEL_WAIT: Duration = Duration::from_secs(2);
/// How long an agent has to exit by itself once its stdin or stdout is closed. In a gentle stop, so
/// has all that is under it.
pub const EXIT_GRACE: Duration = Duration::from_secs(3);
/// How long a guard has to confirm a command.
pub const GUARD_REPLY: Duration = Duration::from_secs(1);
/// How long before it reports a tool call an agent may have started the command.
pub const TOOL_CALL_LAG: Duration = Duration::from_secs(1);
/// How many silences in a row, each of half that time, end work that an agent did not announce.
pub const SILENCES_TO_END: u32 = 4;
/// After how many of them an agent is no longer expected to wake for background work that ended.
pub const SILENCES_TO_WAKE: u32 = 60;
/// How long a keeper has to carry out a stop before it is killed along with its agent.
pub const KEEPER_STOP: Duration = Duration::from_secs(5);
/// How long a known agent has to list its slash commands, when it is started only to be asked.
pub const COMMANDS_WAIT: Duration = Duration::from_secs(15);
/// The same for an agent that may have none.
pub const UNKNOWN_COMMANDS_WAIT: Duration = Duration::from_secs(1);
/// How long an agent has to say how one logs in to it. `npx` may have to fetch it first.
pub const LOGIN_START: Duration = Duration::from_secs(180);
/// How long a keeper holds an idle agent while no host is attached.
pub const UNATTENDED: Duration = Duration::from_secs(600);
