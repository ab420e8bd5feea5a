//! One tool call, followed through the agent's updates.

use std::hash::{DefaultHasher, Hasher};

use downbeat_domain::{MessageId, MessageKind, MessageUpdate, Role, ToolCall, ToolKind};
use serde_json::Value;

use super::wire::{self, Progress, ToolUpdate};
use crate::Profile;
use crate::process::SpawnTime;

/// How much of the end of the output is kept, to find it again in a window that has moved on.
const OVERLAP_BYTES: usize = 256;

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
        change.text = match (update.more_output, update.output) {
            (Some(more), _) => self.output.append(more),
            (None, Some(all)) if !describes => self.output.replace(&all),
            _ => String::new(),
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
    end: String,
}

impl Output {
    fn append(&mut self, more: String) -> String {
        self.note(&more);
        more
    }

    /// Takes `all` as the whole output, and returns the part that has not been reported.
    fn replace(&mut self, all: &str) -> String {
        let repeats = |start: &str| {
            let mut digest = DefaultHasher::new();
            digest.write(start.as_bytes());
            digest.finish() == self.digest.finish()
        };
        let new = match all.split_at_checked(self.length) {
            Some((start, rest)) if repeats(start) => rest.to_owned(),
            _ if all.is_empty() => return String::new(),
            // A long output is shown through a window that slides.
            _ => match all.rsplit_once(&self.end).filter(|_| self.length > self.end.len()) {
                Some((_, rest)) => rest.to_owned(),
                None if self.end.trim_end() == all.trim_end() => String::new(),
                None if self.end.ends_with('\n') => all.to_owned(),
                None => format!("\n{all}"),
            },
        };
        *self = Self::default();
        self.note(all);
        new
    }

    fn note(&mut self, text: &str) {
        let last_part =
            |text: &str| text.ceil_char_boundary(text.len().saturating_sub(OVERLAP_BYTES));
        self.length += text.len();
        self.digest.write(text.as_bytes());
        self.end.push_str(&text[last_part(text)..]);
        self.end.drain(..last_part(&self.end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_new_part_of_an_output_is_reported() {
        let mut output = Output::default();
        assert_eq!(output.replace("é1"), "é1");
        assert_eq!(output.append("2".into()), "2");
        assert_eq!(output.replace("é123"), "3");
        assert_eq!(output.replace("é123"), "");
        assert_eq!(output.replace("an error"), "\nan error");
    }

    #[test]
    fn a_window_that_slides_is_not_reported_again() {
        let lines =
            |range: std::ops::Range<u32>| range.map(|n| format!("{n}\n")).collect::<String>();
        let mut output = Output::default();
        output.replace(&lines(0..1000));
        assert_eq!(output.replace(&format!("...\n{}", lines(500..1200))), lines(1000..1200));
    }
}
