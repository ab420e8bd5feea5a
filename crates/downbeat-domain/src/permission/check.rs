//! Refuses a rule that cannot match what its author means.
//!
//! A `deny` rule that matches nothing fails open and nobody notices, so a likely error is an error.

use globset::GlobBuilder;

use super::shell::CommandLine;
use super::{Effect, Rule};
use crate::error::refuse;
use crate::{Result, ToolKind};

pub(super) fn check(rule: &Rule) -> Result<()> {
    rule.command.as_deref().map(check_command).transpose()?;
    rule.path.as_deref().map(check_path).transpose()?;
    check_conditions(rule)
}

fn check_command(pattern: &str) -> Result<()> {
    for character in pattern.chars() {
        check_visible(pattern, character, "")?;
        if let Some(ascii) = ascii_lookalike(character) {
            let code = u32::from(character);
            refuse!(
                InvalidArgument,
                "{pattern:?} has `{character}` (U+{code:04X}), which a shell does not take for \
                 `{ascii}`; type that instead, or `*` if you do mean it"
            );
        }
    }
    let is_item = |(position, word): (usize, &str)| {
        word.ends_with(',') || (position == 0 && word.contains(','))
    };
    let is_list = pattern.split(' ').enumerate().any(is_item) && !pattern.contains(['\'', '"']);
    if is_list || CommandLine::pattern(pattern).is_none() {
        refuse!(InvalidArgument, "{pattern:?} is not one plain command; write one per rule");
    }
    if pattern.contains(r"\s") && !pattern.contains(['\'', '"']) {
        refuse!(InvalidArgument, "{pattern:?} is no regular expression here; write a plain space");
    }
    if pattern.trim_start().starts_with('^') {
        refuse!(InvalidArgument, "{pattern:?} is no regular expression here; leave out the `^`");
    }
    Ok(())
}

fn check_path(pattern: &str) -> Result<()> {
    let hint = ", or write `*` for it if the file's name has one";
    pattern.chars().try_for_each(|character| check_visible(pattern, character, hint))?;
    if let Some(error) = path_pattern_error(pattern) {
        refuse!(InvalidArgument, "the path {pattern:?} {error}");
    }
    if let Err(error) = GlobBuilder::new(pattern).build() {
        refuse!(InvalidArgument, "{error}");
    }
    Ok(())
}

fn path_pattern_error(pattern: &str) -> Option<&'static str> {
    let is_quote = |c| matches!(ascii_lookalike(c).unwrap_or(c), '\'' | '"');
    let is_variable = |name: &str| name.starts_with(|c: char| c.is_ascii_uppercase() || c == '{');
    let is_escape = |rest: &str| rest.starts_with(['[', ']', '{', '}', '?', ' ']);
    Some(if pattern.trim().is_empty() {
        "is empty; write `**` for every file in the session's folder"
    } else if pattern.trim() != pattern || pattern.contains(['\t', '\n']) {
        "has a tab, a line break, or a space at one end; remove it"
    } else if pattern.starts_with(is_quote) && pattern.ends_with(is_quote) {
        "has quotes of its own, which would be part of the name; remove them"
    } else if pattern.contains(['\u{FF0A}', '\u{FF0F}']) {
        "has a full-width `*` or `/`; type the plain one"
    } else if pattern.starts_with('~') || pattern.split('$').skip(1).any(is_variable) {
        "names a variable or a home that is not expanded; write the folder out"
    } else if pattern.starts_with('!') {
        "starts with `!`, but a rule cannot be negated"
    } else if !pattern.split('\\').skip(1).all(is_escape) {
        "has a backslash; separate folders with `/`"
    } else {
        return None;
    })
}

fn check_conditions(rule: &Rule) -> Result<()> {
    let is_allow = rule.effect == Effect::Allow;
    let is_for_commands = rule.command.is_some() || rule.kind == Some(ToolKind::Execute);
    match (rule.kind, &rule.command, &rule.path) {
        (None, None, None) => {
            refuse!(InvalidArgument, "a permission rule needs a kind, a command or a path")
        }
        (_, _, Some(_)) if is_allow && is_for_commands => refuse!(
            InvalidArgument,
            "a command's files are not known, so this would allow nothing; leave out the path"
        ),
        // Some agents label `cat` as a read and `grep` as a search.
        (Some(ToolKind::Read | ToolKind::Search), Some(_), _) if !is_allow => Ok(()),
        (Some(kind), Some(_), _) if kind != ToolKind::Execute => refuse!(
            InvalidArgument,
            "a command has the kind `execute`, so with `{kind}` this would match nothing; \
             leave out the kind"
        ),
        _ => Ok(()),
    }
}

/// Refuses a character that the author cannot see for what it is, as pasted text often has.
fn check_visible(pattern: &str, character: char, hint: &str) -> Result<()> {
    let (what, fix) = match character {
        ' ' | '\t' | '\n' => return Ok(()),
        '\u{A0}' | '\u{2007}' | '\u{202F}' => ("a no-break space", "type a plain space"),
        _ if character.is_control() => ("a control character", "remove it"),
        _ if character.is_whitespace() => ("an unusual space", "type a plain space"),
        '\u{AD}'
        | '\u{200B}'..='\u{200F}'
        | '\u{202A}'..='\u{202E}'
        | '\u{2060}'..='\u{2069}'
        | '\u{FE00}'..='\u{FE0F}'
        | '\u{FEFF}' => ("an invisible character", "remove it"),
        // Accents, kana voicing marks and Hangul vowels in decomposed form, as macOS copies names.
        '\u{300}'..='\u{36F}' | '\u{3099}' | '\u{309A}' | '\u{1161}'..='\u{1175}' => {
            ("a letter that is stored in two parts", "type the letter again")
        }
        _ => return Ok(()),
    };
    let code = u32::from(character);
    refuse!(InvalidArgument, "{pattern:?} has {what} (U+{code:04X}); {fix}{hint}")
}

/// The character that a word processor or an input method replaced with this one.
fn ascii_lookalike(character: char) -> Option<char> {
    const FULL_WIDTH_OFFSET: u32 = 0xFEE0;
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '\u{2018}'..='\u{201B}' => Some('\''),
        '\u{201C}'..='\u{201F}' => Some('"'),
        '\u{2026}' => Some('.'),
        '\u{FF01}'..='\u{FF5E}' => char::from_u32(u32::from(character) - FULL_WIDTH_OFFSET),
        _ => None,
    }
}
