//! The fixed limits that the rules apply. A later version may raise one.

const MIB: usize = 1 << 20;

/// The longest id or name.
pub const ID_BYTES: usize = 256;
/// The longest prompt text.
pub const PROMPT_BYTES: usize = 16 * MIB;
/// The most that the attachments of one prompt may hold, by the [size](crate::Attachment::size)
/// of their files.
pub const ATTACHMENT_BYTES: usize = 24 * MIB;
/// The most prompts that may wait in one session's queue.
pub(crate) const QUEUED_PROMPTS: usize = 1000;
/// The most of those that may wait for a time or for another session.
pub(crate) const HELD_PROMPTS: usize = 32;
/// The most that the prompt of a schedule may hold, with its attachments.
pub(crate) const SCHEDULED_BYTES: usize = MIB;
/// The longest name of a schedule. The names of its sessions add a time to it.
pub(crate) const SCHEDULE_NAME_BYTES: usize = 200;
/// The most options that one prompt may set.
pub const OPTIONS: usize = 64;
/// The most slash commands that are kept of an agent's list.
pub(crate) const COMMANDS: usize = 1000;
/// How much is kept of a session's title, or of the description of a slash command.
pub(crate) const LABEL_BYTES: usize = 160;
/// How many edits of its queue a session remembers, so that a repeat of one is recognised.
pub(crate) const REMEMBERED_QUEUE_EDITS: usize = 16;
/// How many turns a goal with a check gets, unless its budget says otherwise.
pub const GOAL_TURNS: u32 = 20;
/// The most entrants of a race.
pub const RACE_ENTRANTS: usize = 8;
/// The longest command of a goal's check, and the most that its protected patterns may hold.
pub(crate) const CHECK_BYTES: usize = 16 << 10;
/// How many changed protected paths a check names.
pub(crate) const NAMED_VIOLATIONS: usize = 50;
/// How many requests to resume it a goal remembers, so that a repeat of one is recognised.
pub(crate) const REMEMBERED_RESUMES: usize = 16;
/// The most that the values of one form may hold, as JSON.
pub(crate) const FORM_BYTES: usize = MIB;
/// The most transcript that seeds a fresh agent.
pub(crate) const SEED_BYTES: usize = 200_000;
/// The most of a child's answer that is handed to its parent.
pub(crate) const RESULT_BYTES: usize = MIB;
/// The most text that one view of a session, a turn or a page of messages holds.
pub const VIEW_BYTES: usize = 32 * MIB;
/// The size after which a page of events ends.
pub const EVENT_PAGE_BYTES: usize = MIB;
/// The most text that one chunk holds.
pub(crate) const CHUNK_BYTES: usize = MIB;
/// How much of each word a search compares.
pub(crate) const SEARCHED_WORD_BYTES: usize = 256;
/// How much of each message a search covers.
pub(crate) const SEARCHED_BYTES: usize = MIB;
/// The most bytes of terms that one message is indexed by, which is what PostgreSQL can hold.
pub(crate) const INDEXED_BYTES: usize = MIB - 1;
/// The most words of a query that a search looks for.
pub(crate) const QUERY_TERMS: usize = 256;
/// About how many bytes one step of an erasure may write.
pub(crate) const ERASE_STEP: usize = MIB;
/// How many requests to rename, remove or restore it a session remembers.
pub(crate) const REMEMBERED_UPKEEP: usize = 16;
/// The most sessions that a report lists.
pub(crate) const REPORTED_SESSIONS: usize = 500;
/// The most interactions that are listed for one session.
pub const LISTED_INTERACTIONS: usize = 10_000;
