//! Just enough of the shell's grammar to tell which commands a line runs.
//!
//! A line is *plain* if it is only words and quotes joined by `;`, `&&`, `||`, `|` or newlines.
//! Anything that expands, redirects or groups makes it opaque, and no rule allows an opaque line.
//! The exceptions are the [`HARMLESS_REDIRECTIONS`], which are skipped.

use std::mem::take;

/// Characters that end a word in some shell construct or other.
const PUNCTUATION: &str = ";&|<>(){}`$=";

/// Redirections that touch no file. `&>` is not one: a POSIX shell ends the command at its `&`.
const HARMLESS_REDIRECTIONS: [&str; 11] = [
    "2>&1",
    "1>&2",
    ">&2",
    ">/dev/null",
    "> /dev/null",
    "1>/dev/null",
    "1> /dev/null",
    "2>/dev/null",
    "2> /dev/null",
    "</dev/null",
    "< /dev/null",
];

/// One command: a program and its arguments, with quotes removed.
#[derive(Debug, Default)]
pub(super) struct Command(Vec<String>);

impl Command {
    /// Whether its first words are those of `pattern`.
    pub(super) fn starts_with(&self, pattern: &str) -> bool {
        CommandLine::pattern(pattern).is_some_and(|Command(wanted)| {
            wanted.len() <= self.0.len()
                && wanted.iter().zip(&self.0).all(|(wanted, word)| word_matches(wanted, word))
        })
    }
}

/// A line that an agent wants a shell to run.
#[derive(Debug)]
pub(super) struct CommandLine {
    /// Its commands, if it is plain.
    plain: Option<Vec<Command>>,
    /// Every word in it, however it is quoted or nested, grouped by command.
    loose: Vec<Vec<String>>,
}

impl CommandLine {
    pub(super) fn parse(line: &str) -> Self {
        let unquoted = line.replace("\\\n", "").replace(['\'', '"', '\\'], "");
        let words = |command| loose_words(command).map(str::to_owned).collect();
        let loose = unquoted.split([';', '&', '|', '\n']).map(words).collect();
        Self { plain: split_plain(line), loose }
    }

    /// The words of a rule's pattern, if it is a single plain command. A last `*` is implied.
    pub(super) fn pattern(pattern: &str) -> Option<Command> {
        let [mut command] = <[Command; 1]>::try_from(split_plain(pattern)?).ok()?;
        command.0.pop_if(|last| last == "*");
        Some(command)
    }

    pub(super) fn plain_commands(&self) -> Option<&[Command]> {
        self.plain.as_deref().filter(|commands| !commands.is_empty())
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &String> {
        let exact = self.plain.iter().flatten().flat_map(|command| &command.0);
        self.loose.iter().flatten().chain(exact)
    }

    /// Whether the words of `pattern` appear, in order, in one of its commands.
    ///
    /// This errs towards yes, so that `sudo rm`, `/bin/rm`, `sh -c 'rm x'` and `git -C x push`
    /// are all caught.
    pub(super) fn may_run(&self, pattern: &str) -> bool {
        let Some(Command(wanted)) = Self::pattern(pattern) else { return false };
        let exact = self.plain.iter().flatten().map(|command| &command.0);
        let exactly: Vec<_> = wanted.iter().map(String::as_str).collect();
        // Loose words are cut at `=` and inside quotes, so the pattern must be too.
        let loosely: Vec<_> = wanted.iter().flat_map(|word| loose_words(word)).collect();
        let can_match_loosely = !loosely.is_empty();
        self.loose.iter().chain(exact).any(|words| {
            appear_in(&exactly, words) || (can_match_loosely && appear_in(&loosely, words))
        })
    }
}

fn loose_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || PUNCTUATION.contains(c));
    words.filter(|word| !word.is_empty())
}

/// Whether each of `wanted` may match one of `words`, in order.
fn appear_in(wanted: &[&str], words: &[String]) -> bool {
    let mut words = words.iter();
    // People write "and any arguments" as `...` or `[args]`.
    let is_placeholder =
        |word: &str| word == "..." || (word.starts_with('[') && word.ends_with(']'));
    let wanted = match wanted {
        [rest @ .., last] if !rest.is_empty() && is_placeholder(last) => rest,
        all => all,
    };
    wanted.iter().all(|wanted| {
        words.any(|word| {
            let program = word.rsplit('/').next().unwrap_or(word);
            // Case matters in a flag, but some file systems and programs ignore it in a name.
            let is_program = !wanted.starts_with('-') && wanted.eq_ignore_ascii_case(program);
            // Claude Code's own rules write `git push:*`, and a regular expression `git push.*`.
            let is_prefix =
                [":*", ".*"].iter().any(|end| wanted.strip_suffix(end) == Some(program));
            is_program || is_prefix || word_matches(wanted, word) || word_matches(wanted, program)
        })
    })
}

fn word_matches(pattern: &str, word: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == word };
    let Some(mut rest) = word.strip_prefix(head) else { return false };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    for piece in middle.split('*') {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(end)
}

/// The commands of `line`, or `None` if it is not plain.
fn split_plain(line: &str) -> Option<Vec<Command>> {
    let mut commands = Vec::new();
    let mut current = String::new();
    let mut quote = None;
    let mut chars = line.chars();
    let mut is_word_start = true;
    loop {
        if is_word_start && let Some(rest) = after_harmless_redirection(chars.as_str()) {
            chars = rest.chars();
        }
        let Some(c) = chars.next() else { break };
        is_word_start = quote.is_none() && ends_word(c);
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '$' | '`') => return None,
            (_, '\\') => {
                current.extend([c, chars.next()?]);
                continue;
            }
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, '&') if !chars.as_str().starts_with('&') => return None,
            (None, '<' | '>' | '(' | ')' | '{' | '}' | '#') => return None,
            (None, ';' | '|' | '&' | '\n') => {
                if c == '&' {
                    chars.next();
                }
                commands.push(Command(shlex::split(&take(&mut current))?));
                continue;
            }
            (None, _) => {}
        }
        current.push(c);
    }
    commands.push(Command(shlex::split(&current)?));
    commands.retain(|command| !command.0.is_empty());
    Some(commands)
}

/// What follows the harmless redirection that `text` starts with, if that is a whole word.
fn after_harmless_redirection(text: &str) -> Option<&str> {
    let rest = HARMLESS_REDIRECTIONS.iter().find_map(|known| text.strip_prefix(known))?;
    rest.chars().next().is_none_or(ends_word).then_some(rest)
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '|' | '&')
}
