//! Permission rules, and how they match a use of a tool.
//!
//! # Invariant: doubt never allows
//!
//! A `deny` or `ask` rule applies if it *may* match any part of the use. An `allow` rule counts
//! only where it *surely* matches, and every part of the use must be covered by one.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use serde::{Deserialize, Serialize};

use super::check::check;
use super::shell::CommandLine;
use crate::{Result, ToolCall, ToolKind};

/// What a rule does with the approvals it matches.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Allows them.
    Allow,
    /// Denies them, whatever else matches.
    Deny,
    /// Leaves them to a person, whatever the policy.
    Ask,
}

/// A standing answer to approvals. Every condition that it has must hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rule {
    /// What it does.
    pub effect: Effect,
    /// The kind of tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ToolKind>,
    /// The words that a command starts with. `*` within a word stands for any text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// A glob for the files touched: absolute, or relative to the session's folder. Unless the rule
    /// allows, a leading `**/` stands for any folder at all, and a folder's name covers its files.
    /// A `/` at the end covers them in any rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// A use of a tool, taken apart for matching.
pub(super) struct ToolUse<'a> {
    kind: Option<ToolKind>,
    command: Option<CommandLine>,
    paths: Vec<PathBuf>,
    /// The texts in the input of a tool that names neither a command nor a path.
    hints: Vec<&'a str>,
    has_diffs: bool,
    cwd: &'a Path,
}

impl<'a> ToolUse<'a> {
    pub(super) fn new(tool: Option<&'a ToolCall>, cwd: &'a str) -> Self {
        let cwd = Path::new(cwd);
        let paths = tool
            .into_iter()
            .flat_map(|tool| tool.paths.iter().chain(tool.diffs.iter().map(|diff| &diff.path)));
        let vague = tool.filter(|tool| tool.command.is_none() && paths.clone().next().is_none());
        let input = vague.and_then(|tool| tool.input.as_ref()?.as_object());
        Self {
            hints: input.into_iter().flatten().filter_map(|(_, value)| value.as_str()).collect(),
            kind: tool.and_then(|tool| tool.kind),
            command: tool.and_then(|tool| tool.command.as_deref()).map(CommandLine::parse),
            paths: paths.map(|path| normalized(&cwd.join(path))).collect(),
            has_diffs: tool.is_some_and(|tool| !tool.diffs.is_empty()),
            cwd,
        }
    }

    /// Agents label shell commands such as `cat` as reads too, but a command can do anything.
    pub(super) fn is_plain_read(&self) -> bool {
        matches!(self.kind, Some(ToolKind::Read | ToolKind::Search))
            && self.command.is_none()
            && !self.has_diffs
    }

    fn is_kind(&self, kind: ToolKind) -> bool {
        match kind {
            ToolKind::Execute if self.command.is_some() => true,
            ToolKind::Read | ToolKind::Search if !self.is_plain_read() => false,
            _ => self.kind.unwrap_or(ToolKind::Other) == kind,
        }
    }
}

impl Rule {
    /// A rule with these conditions.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if it has no condition, or cannot match as it is meant to: a pattern is
    /// malformed or has a slip such as a no-break space, or its conditions exclude each other.
    pub fn new(
        effect: Effect,
        kind: Option<ToolKind>,
        command: Option<String>,
        path: Option<String>,
    ) -> Result<Self> {
        let rule = Self { effect, kind, command, path };
        check(&rule).map(|()| rule)
    }

    pub(super) fn may_match(&self, tool_use: &ToolUse<'_>) -> bool {
        let command_may_match =
            |pattern: &String| tool_use.command.as_ref().is_some_and(|line| line.may_run(pattern));
        // A command names its files only in its words, so those are tried as paths too.
        let words = tool_use.command.iter().flat_map(CommandLine::words);
        let words = words.map(String::as_str).chain(tool_use.hints.iter().copied());
        let guesses = words.map(|word| normalized(&tool_use.cwd.join(word)));
        let guesses = guesses.flat_map(|path| self.expansion(&path).into_iter().chain([path]));
        let mut paths = tool_use.paths.iter().cloned().chain(guesses);
        self.kind.is_none_or(|kind| tool_use.is_kind(kind) || tool_use.kind == Some(kind))
            && self.command.as_ref().is_none_or(command_may_match)
            && (self.path.is_none() || paths.any(|path| self.covers(&path, tool_use.cwd)))
    }

    /// The file of this rule's name that a shell could make of `path`, as of `.en*`.
    fn expansion(&self, path: &Path) -> Option<PathBuf> {
        let name = Path::new(self.path.as_ref()?).file_name()?.to_str()?;
        let wildcard = path.file_name()?.to_str().filter(|word| word.contains(['*', '?', '[']))?;
        let is_hidden_from_it = name.starts_with('.') && !wildcard.starts_with('.');
        let matches = GlobBuilder::new(wildcard).build().ok()?.compile_matcher().is_match(name);
        (matches && !is_hidden_from_it).then(|| path.with_file_name(name))
    }

    /// Whether it allows `tool_use`, leaving aside its condition on the command.
    fn allows_ignoring_command(&self, tool_use: &ToolUse<'_>) -> bool {
        let covers_paths = || {
            tool_use.command.is_none()
                && !tool_use.paths.is_empty()
                && tool_use.paths.iter().all(|path| self.covers(path, tool_use.cwd))
        };
        let is_kind = |kind| match tool_use.command {
            Some(_) => kind == ToolKind::Execute,
            None => tool_use.is_kind(kind),
        };
        self.effect == Effect::Allow
            && self.kind.is_none_or(is_kind)
            && (self.path.is_none() || covers_paths())
    }

    fn covers(&self, path: &Path, cwd: &Path) -> bool {
        let Some(pattern) = &self.path else { return false };
        let is_anywhere = self.effect != Effect::Allow && pattern.starts_with("**/");
        let base = if is_anywhere { "/".into() } else { globset::escape(&cwd.to_string_lossy()) };
        let ends_in_a_name = !pattern.rsplit('/').next().unwrap_or(pattern).contains('*');
        let covers_contents =
            pattern.ends_with('/') || (self.effect != Effect::Allow && ends_in_a_name);
        let pattern = normalized(&Path::new(&base).join(pattern));
        let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
        let Ok(glob) = glob.map(|glob| glob.compile_matcher()) else { return false };
        glob.is_match(path) || (covers_contents && path.ancestors().any(|it| glob.is_match(it)))
    }
}

/// The rules, as text, that together allow all of `tool_use`.
pub(super) fn allowing(rules: &[Rule], tool_use: &ToolUse<'_>) -> Option<String> {
    let candidates = || rules.iter().filter(|rule| rule.allows_ignoring_command(tool_use));
    if let Some(rule) = candidates().find(|rule| rule.command.is_none()) {
        return Some(rule.to_string());
    }
    let mut used = Vec::new();
    for command in tool_use.command.as_ref()?.plain_commands()? {
        let matches = |rule: &&Rule| rule.command.as_ref().is_some_and(|p| command.starts_with(p));
        let rule = candidates().find(matches)?.to_string();
        if !used.contains(&rule) {
            used.push(rule);
        }
    }
    Some(used.join("; "))
}

/// `path` without `.` and `..`, so that `src/../../etc` does not pass as lying under `src`.
fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.effect)?;
        if let Some(kind) = self.kind {
            write!(f, " kind={kind}")?;
        }
        if let Some(command) = &self.command {
            write!(f, " command={command:?}")?;
        }
        if let Some(path) = &self.path {
            write!(f, " path={path:?}")?;
        }
        Ok(())
    }
}
