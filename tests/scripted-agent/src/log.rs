//! The record of what the agent received, which tests read and the agent remembers by.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One line of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's line explains its fields")]
pub enum Entry {
    /// A process of the agent started.
    Start { pid: u32 },
    /// `method` opened `session`, as a copy of `source` if it is a fork.
    Session { method: String, session: String, source: Option<String>, mcp_servers: Value },
    /// A prompt came. `text` is its last text block, and `others` are the remaining blocks.
    Prompt { session: String, text: String, others: Vec<Value>, mode: String, model: String },
    /// The request for permission `title` got the option `choice`, or `cancelled`.
    Answer { title: String, choice: String },
    /// A `_session/steering` came.
    Steering { text: String },
    /// A `session/cancel` came.
    Cancel { session: String },
    /// The client set `mode` or `model`.
    Set { setting: String, value: String },
    /// `[[run]]`, `[[spawn]]` or `[[mcp]]` started a process.
    Command { command: String, pid: u32 },
    /// `[[usage]]` brought the cost of `session` to `total`.
    Cost { session: String, total: f64 },
    /// `[[forget]]` made the session impossible to restore.
    Forget { session: String },
}

#[derive(Clone, Default)]
pub(crate) struct History {
    pub prompts: Vec<String>,
    pub cost: f64,
}

/// The file named by `--log`. Any number of agents may share one.
#[derive(Debug, Clone)]
pub struct Log(PathBuf);

impl Log {
    /// The log at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Every whole entry so far.
    pub fn entries(&self) -> Vec<Entry> {
        let bytes = fs::read(&self.0).unwrap_or_default();
        bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
    }

    /// The text of each prompt, without its preamble.
    pub fn prompts(&self) -> Vec<String> {
        self.pick(|entry| if let Entry::Prompt { text, .. } = entry { Some(text) } else { None })
    }

    /// The text of each message for a running turn, whether or not it was taken.
    pub fn steering(&self) -> Vec<String> {
        self.pick(|entry| if let Entry::Steering { text } = entry { Some(text) } else { None })
    }

    /// Each answer, as `TITLE: CHOICE`.
    pub fn answers(&self) -> Vec<String> {
        self.pick(|entry| match entry {
            Entry::Answer { title, choice } => Some(format!("{title}: {choice}")),
            _ => None,
        })
    }

    /// The pid of each agent that started.
    pub fn agents(&self) -> Vec<u32> {
        self.pick(|entry| if let Entry::Start { pid } = entry { Some(pid) } else { None })
    }

    /// The pid of each process that an agent started.
    pub fn commands(&self) -> Vec<u32> {
        self.pick(|entry| if let Entry::Command { pid, .. } = entry { Some(pid) } else { None })
    }

    /// Each session that has had a prompt, with the first one.
    pub(crate) fn sessions(&self) -> Vec<(String, String)> {
        let mut seen = std::collections::HashSet::new();
        self.pick(|entry| match entry {
            Entry::Prompt { session, text, .. } if seen.insert(session.clone()) => {
                Some((session, text))
            }
            _ => None,
        })
    }

    fn pick<T>(&self, pick: impl FnMut(Entry) -> Option<T>) -> Vec<T> {
        self.entries().into_iter().filter_map(pick).collect()
    }

    /// One write, so that the lines of two agents never mix.
    pub(crate) fn append(&self, entry: &Entry) -> io::Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        File::options().create(true).append(true).open(&self.0)?.write_all(line.as_bytes())
    }

    /// What it remembers of `wanted`, if that session can be restored.
    pub(crate) fn history(&self, wanted: &str) -> Option<History> {
        let mut histories = std::collections::HashMap::<String, History>::new();
        for entry in self.entries() {
            match entry {
                Entry::Session { session, source, .. } => {
                    let copied = source.and_then(|source| histories.get(&source).cloned());
                    histories.entry(session).or_insert(copied.unwrap_or_default());
                }
                Entry::Prompt { session, text, .. } => {
                    histories.entry(session).or_default().prompts.push(text);
                }
                Entry::Cost { session, total } => {
                    histories.entry(session).or_default().cost = total
                }
                Entry::Forget { session } => drop(histories.remove(&session)),
                _ => {}
            }
        }
        histories.remove(wanted)
    }
}
