//! One tool call, followed through the agent's updates.

use std::hash::{DefaultHasher, Hasher};

use downbeat_domain::{MessageId, MessageKind, MessageUpdate, Role, ToolCall, ToolKind};
use serde_json::Value;

use super::wire::{self, Progress, ToolUpdate};
use crate::Profile;
use crate::process::SpawnTime;

/// The kind of message in which an agent names a tool call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mention {
    /// A `tool_call`.
    Announcement,
    /// A `tool_call_update`.
    Update,
    /// A request for permission.
    Question,
}

pub struct Tool {
    pub id: String,
    message: MessageId,
    /// All that is known of the call, while it is open.
    pub call: ToolCall,
    progress: Progress,
    output: Output,
    was_announced: bool,
    was_asked_about: bool,
    /// No process of this call started earlier.
    pub since: SpawnTime,
}

impl Tool {
    pub fn new(id: String, message: MessageId, since: SpawnTime) -> Self {
        Self {
            id,
            message,
            call: ToolCall::default(),
            progress: Progress::Pending,
            output: Output::default(),
            was_announced: false,
            was_asked_about: false,
            since,
        }
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.progress, Progress::Ended(_))
    }

    /// Whether it runs, or has been asked about and has not ended.
    pub fn is_under_way(&self) -> bool {
        self.progress == Progress::Running || (self.was_asked_about && self.is_open())
    }

    /// Whether `update`, which has this call's id, is about this call and not another one.
    ///
    /// Ids often come from the model's provider, and some providers give every call the same one.
    pub fn matches(&self, update: &ToolUpdate, mention: Mention, profile: Option<Profile>) -> bool {
        let trusts_ids = profile.is_some_and(Profile::has_unique_tool_ids);
        let has_only_titles = self.call.input.is_none() && update.call.input.is_none();
        let is_renamed = has_only_titles && self.has_other_title(update);
        match (mention, self.progress) {
            (Mention::Announcement | Mention::Question, Progress::Ended(_)) => false,
            (Mention::Announcement, _) if self.was_announced => {
                !self.has_other_input(update) && !is_renamed
            }
            _ if trusts_ids => true,
            (Mention::Announcement, _) => !self.has_other_input(update),
            (Mention::Question, _) => {
                !(self.has_other_input(update) || (self.was_asked_about && is_renamed))
            }
            // Its input may still be streaming in.
            (Mention::Update, Progress::Pending) => true,
            (Mention::Update, Progress::Running) => !self.has_other_command(update),
            (Mention::Update, ended) => {
                let starts_over = |progress| progress != ended || self.has_other_title(update);
                !self.has_other_command(update) && !update.progress.is_some_and(starts_over)
            }
        }
    }

    /// Whether `update` gives a title or an input, and it is not this call's.
    pub fn differs_from(&self, update: &ToolUpdate) -> bool {
        self.has_other_title(update) || self.has_other_input(update)
    }

    fn has_other_title(&self, update: &ToolUpdate) -> bool {
        both_differ(self.call.title.as_ref(), update.call.title.as_ref())
    }

    fn has_other_command(&self, update: &ToolUpdate) -> bool {
        let command = update.call.input.as_ref().and_then(wire::command);
        both_differ(self.call.command.as_ref(), command.as_ref())
    }

    /// An input that only adds fields is the same input, told more fully.
    fn has_other_input(&self, update: &ToolUpdate) -> bool {
        match (&self.call.input, &update.call.input) {
            (Some(Value::Object(known)), Some(Value::Object(newer))) => {
                known.iter().any(|(name, value)| both_differ(Some(value), newer.get(name)))
            }
            (known, newer) => both_differ(known.as_ref(), newer.as_ref()),
        }
    }

    /// Applies `update`, and returns what is new in it.
    pub fn update(
        &mut self,
        update: ToolUpdate,
        mention: Mention,
        profile: Option<Profile>,
    ) -> Option<MessageUpdate> {
        self.was_announced |= mention == Mention::Announcement;
        self.was_asked_about |= mention == Mention::Question;
        let mut change =
            MessageUpdate::new(self.message.clone(), Role::Assistant, MessageKind::ToolCall);
        let is_first = self.call.call.is_none();
        change.tool = self.merge(update.call, profile).map(Box::new);
        if let Some(progress) = update.progress.filter(|_| self.is_open()) {
            self.progress = progress;
            if let Progress::Ended(status) = progress {
                change.status = Some(status);
                (self.call.diffs, self.call.input) = (Vec::new(), None);
            }
        }
        // Until a call runs, its content says what it would do.
        let describes = match self.progress {
            Progress::Pending => true,
            Progress::Running => is_first && profile.is_some_and(Profile::describes_tool_calls),
            Progress::Ended(_) => false,
        };
        let change = match (update.more_output, update.output) {
            (Some(more), _) => change.appending(self.output.append(more)),
            (None, Some(all)) if !describes => match self.output.replace(&all) {
                Some(rest) => change.appending(rest),
                None => change.replacing(all),
            },
            _ => change,
        };
        (change.tool.is_some() || change.status.is_some() || !change.text.is_empty())
            .then_some(change)
    }

    /// Returns the fields that `newer` mentions, unless none of them has changed.
    fn merge(&mut self, mut newer: ToolCall, profile: Option<Profile>) -> Option<ToolCall> {
        let merged = self.call.clone().updated(newer.clone());
        // Any other tool's `command` argument is not something that a shell will run.
        if merged.kind == Some(ToolKind::Execute) {
            let in_input = merged.input.as_ref().and_then(wire::command);
            newer.command = in_input.or_else(|| profile?.command_of(&merged));
        }
        let merged = merged.updated(newer.clone());
        (merged != std::mem::replace(&mut self.call, merged.clone())).then_some(newer)
    }
}

fn both_differ<T: PartialEq>(known: Option<T>, newer: Option<T>) -> bool {
    known.zip(newer).is_some_and(|(known, newer)| known != newer)
}

/// What has been reported of a tool's output, without the output itself.
#[derive(Default)]
struct Output {
    length: usize,
    digest: DefaultHasher,
}

impl Output {
    fn append(&mut self, more: String) -> String {
        self.length += more.len();
        self.digest.write(more.as_bytes());
        more
    }

    /// Takes `all` as the whole output. If it only adds to what was reported, returns what it adds.
    fn replace<'a>(&mut self, all: &'a str) -> Option<&'a str> {
        let is_reported = |parts: &[&str]| digest(parts).finish() == self.digest.finish();
        // An end with no output takes none back, and some agents only drop the last newline.
        if all.is_empty() || is_reported(&[all, "\n"]) {
            return Some("");
        }
        let rest = all.split_at_checked(self.length).filter(|&(start, _)| is_reported(&[start]));
        *self = Self { length: all.len(), digest: digest(&[all]) };
        rest.map(|(_, rest)| rest)
    }
}

fn digest(parts: &[&str]) -> DefaultHasher {
    let mut digest = DefaultHasher::new();
    parts.iter().for_each(|part| digest.write(part.as_bytes()));
    digest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_new_part_of_an_output_is_reported() {
        let mut output = Output::default();
        assert_eq!(output.replace("é1"), Some("é1"));
        assert_eq!(output.append("2\n".into()), "2\n");
        assert_eq!(output.replace("é12"), Some(""));
        assert_eq!(output.replace("é12\n3"), Some("3"));
        assert_eq!(output.replace("é12\n3"), Some(""));
        assert_eq!(output.replace(""), Some(""));
    }

    #[test]
    fn a_version_that_does_not_begin_with_the_last_is_never_taken_for_more_of_it() {
        let fenced = |lines| format!("```\n{}```", "same\n".repeat(lines));
        let mut output = Output::default();
        output.replace(&fenced(100));
        assert_eq!(output.replace(&fenced(101)), None);
        assert_eq!(output.replace("an error"), None);
        assert_eq!(output.replace("an error!"), Some("!"));
    }
}
