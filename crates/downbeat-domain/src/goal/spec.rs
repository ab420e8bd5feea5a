//! What a user asks of a goal: its check, the paths that it protects, and its budget.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::budget::check_duration;
use super::{Budget, OnLimit};
use crate::error::refuse;
use crate::{ErrorCode, FileChange, Result, limits};

/// A goal as it is asked for, with a prompt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GoalSpec {
    /// The command that must pass, for `sh` in the session's folder. With none, only the budget
    /// is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// Patterns of paths in that folder. No round passes while one differs from how it began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protect: Vec<String>,
    /// When a check is killed, in milliseconds; by default after the host's `command_timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::spelling::read_millis")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<crate::spelling::Amount>))]
    pub check_timeout_ms: Option<u64>,
    /// The limits. With `until`, `max_turns` is 20 by default.
    pub budget: Budget,
    /// What to do at a usage limit: `stop`, `wait`, or the name of the agent to hand off to.
    #[serde(skip_serializing_if = "OnLimit::is_stop")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub on_limit: OnLimit,
}

impl GoalSpec {
    /// The goal that `command` passes, with every default.
    pub fn until(command: impl Into<String>) -> Self {
        Self { until: Some(command.into()), ..Self::default() }
    }

    /// Whether it asks for nothing, so that its prompt is a plain one.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses a command, a pattern or a limit that cannot be used.
    pub fn check(&self) -> Result<()> {
        match &self.until {
            Some(command) if command.trim().is_empty() || command.contains('\0') => {
                refuse!(InvalidArgument, "the command of --until cannot be empty or hold a NUL")
            }
            Some(command) if command.len() > limits::CHECK_BYTES => {
                let limit = limits::CHECK_BYTES >> 10;
                refuse!(LimitExceeded, "the command of --until is over {limit} KiB; use a script")
            }
            None if !self.protect.is_empty() || self.check_timeout_ms.is_some() => {
                refuse!(InvalidArgument, "--protect and --check-timeout need --until")
            }
            _ => {}
        }
        if self.protect.iter().map(String::len).sum::<usize>() > limits::CHECK_BYTES {
            let limit = limits::CHECK_BYTES >> 10;
            refuse!(
                LimitExceeded,
                "the patterns of --protect are over {limit} KiB; use wider ones"
            );
        }
        self.protected()?;
        self.on_limit.check()?;
        self.check_timeout().map_or(Ok(()), |it| check_duration("the time for a check", it))?;
        self.budget.check()
    }

    /// When a check is killed, if that was chosen.
    pub fn check_timeout(&self) -> Option<Duration> {
        self.check_timeout_ms.map(Duration::from_millis)
    }

    /// The protected paths that `files` change, under their old names and their new ones.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if a pattern is not valid.
    pub fn protected_among(&self, files: &[FileChange]) -> Result<Vec<String>> {
        let patterns = self.protected()?;
        let paths = files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let is_protected = |path: &&String| {
            let mut with_folders = Path::new(path).ancestors();
            with_folders.any(|it| !it.as_os_str().is_empty() && patterns.is_match(it))
        };
        Ok(paths.filter(is_protected).cloned().collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// As in `.gitignore`, a pattern with no slash but at its end matches at any depth.
    fn protected(&self) -> Result<GlobSet> {
        let invalid = |error| ErrorCode::InvalidArgument.because(format!("--protect: {error}"));
        let mut set = GlobSetBuilder::new();
        for given in &self.protect {
            let parts = Vec::from_iter(given.split('/').filter(|part| !matches!(*part, "" | ".")));
            if parts.is_empty() || parts.contains(&"..") || given.starts_with(['/', '~', '!']) {
                refuse!(
                    InvalidArgument,
                    "--protect {given:?} must name paths from the session's folder, such as 'tests/**'"
                );
            }
            let depth = if given.trim_end_matches('/').contains('/') { "" } else { "**/" };
            let pattern = format!("{depth}{}", parts.join("/"));
            set.add(GlobBuilder::new(&pattern).literal_separator(true).build().map_err(invalid)?);
        }
        set.build().map_err(invalid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FileStatus;

    fn protecting(pattern: &str) -> GoalSpec {
        GoalSpec { protect: vec![pattern.to_owned()], ..GoalSpec::until("true") }
    }

    #[test]
    fn a_pattern_covers_what_is_in_a_folder_and_both_names_of_a_rename() {
        let mut moved = FileChange::new("src/b", FileStatus::Renamed);
        moved.old_path = Some("tests/deep/b".to_owned());
        let files = [moved, FileChange::new("lib/tests/a.snap", FileStatus::Added)];
        let found = |pattern| protecting(pattern).protected_among(&files).unwrap();
        for pattern in ["tests/**", "./tests", "tests/*", "tests/deep/"] {
            assert_eq!(found(pattern), ["tests/deep/b"], "{pattern}");
        }
        assert_eq!(found("*.snap"), ["lib/tests/a.snap"]);
        assert_eq!(found("tests"), ["lib/tests/a.snap", "tests/deep/b"]);
        assert_eq!(found("test"), [""; 0]);
    }

    #[test]
    fn a_pattern_that_could_never_match_is_refused() {
        for pattern in ["", ".", "/tests", "../tests", "~/tests", "!tests", "tests/["] {
            assert!(protecting(pattern).check().is_err(), "{pattern}");
        }
    }
}
