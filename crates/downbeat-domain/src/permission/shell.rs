//! Just enough of the shell's grammar to tell which commands a line runs.
//!
//! A line is *plain* if it is only words and quotes joined by `;`, `&&`, `||`, `|` or newlines.
//! Anything that expands, redirects or groups makes it opaque, and no rule allows an opaque line.

use std::mem::take;

/// Characters that end a word in some shell construct or other.
const PUNCTUATION: &str = ";&|<>(){}`$=";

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
        let words = |command: &str| {
            let words = command.split(|c: char| c.is_whitespace() || PUNCTUATION.contains(c));
            words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
        };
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
        self.loose.iter().chain(exact).any(|words| {
            let mut words = words.iter();
            wanted.iter().all(|wanted| {
                words.any(|word| {
                    let program = word.rsplit('/').next().unwrap_or(word);
                    word_matches(wanted, word) || word_matches(wanted, program)
                })
            })
        })
    }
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
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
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
            (None, '&') if chars.peek() != Some(&'&') => return None,
            (None, '<' | '>' | '(' | ')' | '{' | '}' | '#') => return None,
            (None, ';' | '|' | '&' | '\n') => {
                chars.next_if(|&next| next == c && c == '&');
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
