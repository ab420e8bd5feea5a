//! Files that a prompt mentions as `@path`, and those that it could.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::Result;
use downbeat_domain::Attachment;

use crate::{input, text};

/// The most paths that are offered. Those nearest the top come first.
const LISTED: usize = 50_000;
const MENTIONS: usize = 100;

/// The paths that follow an `@` at the start of a word. One with spaces is in double quotes.
pub fn mentions(text: &str) -> Vec<String> {
    let starts_a_word =
        |at: &usize| text[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let path = |at: usize| match text[at + 1..].strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => text[at + 1..].split(char::is_whitespace).next(),
    };
    let starts = text.match_indices('@').map(|(at, _)| at).filter(starts_a_word).take(MENTIONS);
    starts.filter_map(path).map(str::to_owned).collect()
}

/// What mentions `path`.
pub fn mention(path: &str) -> String {
    if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// The files among `mentions`, each once. A word that names none, such as `@ada`, is only text.
pub fn attach(folder: &Path, mentions: &[String]) -> Result<Vec<Attachment>> {
    let mut files: Vec<PathBuf> = Vec::new();
    for mention in mentions {
        let spellings = [mention, mention.trim_end_matches(['.', ',', ':', ';', '!', '?', ')'])];
        let mut paths = spellings.iter().map(|it| folder.join(text::expand_home(Path::new(it))));
        let file = paths.find(|path| path.is_file()).filter(|file| !files.contains(file));
        files.extend(file);
    }
    input::attachments(&files)
}

/// The paths below `folder`, with a slash after each folder. It enters no hidden folder and no cache.
pub fn list(folder: &Path) -> Vec<String> {
    let (mut paths, mut unread) = (Vec::new(), VecDeque::from([String::new()]));
    while let Some(parent) = unread.pop_front() {
        // What cannot be read cannot be attached either.
        let entries = std::fs::read_dir(folder.join(&parent)).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.take(LISTED - paths.len()).collect();
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if name.contains(char::is_control) {
                continue;
            }
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                paths.push(format!("{parent}{name}"));
            } else if !name.starts_with('.')
                && name != "node_modules"
                && !entry.path().join("CACHEDIR.TAG").exists()
            {
                paths.push(format!("{parent}{name}/"));
                unread.push_back(format!("{parent}{name}/"));
            }
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_at_sign_that_starts_a_word_mentions() {
        let found = mentions("@a.rs, ada@example.org\n@\"my notes.md\" 日本@x @");
        assert_eq!(found, ["a.rs,", "my notes.md", ""]);
    }
}
