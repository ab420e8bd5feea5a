//! What could follow: a command, its argument, or a file.

use downbeat_domain::AgentOption;

use super::files;
use super::slash::{COMMANDS, POLICIES};
use super::state::Chat;
use crate::terminal::clean;

const SUGGESTED_FILES: usize = 50;

pub struct Suggestion {
    /// What replaces the word at the cursor.
    pub word: String,
    pub detail: String,
    /// Whether the command is whole with it.
    pub is_last: bool,
}

impl Chat {
    /// Fills the menu for the word at the cursor.
    pub fn suggest(&mut self) {
        let (text, word) = (self.composer.editor.shown(), self.composer.editor.word());
        let before = text.strip_suffix(&word).map(str::trim_end);
        self.composer.menu = match (word.strip_prefix('@'), before) {
            _ if self.composer.is_menu_shut => Vec::new(),
            (Some(part), _) => files_with(&self.files, part),
            (None, Some("")) if text.starts_with('/') => self.commands(&word),
            (None, Some(command)) => self.arguments(command, &word),
            (None, None) => Vec::new(),
        };
        let last = self.composer.menu.len().saturating_sub(1);
        self.composer.selected = self.composer.selected.min(last);
    }

    fn commands(&self, start: &str) -> Vec<Suggestion> {
        let own = COMMANDS.iter().map(|it| (format!("/{}", it.name), it.arguments, it.about));
        let agents = self.options.commands.iter().map(|command| {
            let is_hidden = COMMANDS.iter().any(|own| own.name == command.name);
            let word =
                format!("{}{}", if is_hidden { "//" } else { "/" }, clean::line(&command.name));
            (word, command.hint.as_deref().unwrap_or_default(), command.description.as_str())
        });
        let mut fitting: Vec<_> = own.chain(agents).filter(|it| it.0.starts_with(start)).collect();
        fitting.sort_by_key(|(word, ..)| word != start);
        let suggestion = |(word, arguments, about): (String, &str, &str)| {
            let detail =
                if arguments.is_empty() { about.into() } else { format!("{about}: {arguments}") };
            Suggestion { word, detail: clean::line(&detail), is_last: false }
        };
        fitting.into_iter().map(suggestion).collect()
    }

    fn arguments(&self, command: &str, part: &str) -> Vec<Suggestion> {
        let (options, next) = (&self.options, &self.outbox.next);
        let one_of = |choices: &[String], now: Option<&String>| {
            Vec::from_iter(choices.iter().map(|choice| (choice.clone(), Some(choice) == now)))
        };
        let choices = match command {
            "/model" => one_of(&options.models, next.model.as_ref().or(options.model.as_ref())),
            "/mode" => one_of(&options.modes, next.mode.as_ref().or(options.mode.as_ref())),
            "/effort" => AgentOption::find(&options.options, AgentOption::EFFORT)
                .map(|effort| one_of(&effort.choices, Some(&effort.value)))
                .unwrap_or_default(),
            "/option" => Vec::from_iter(options.options.iter().flat_map(|option| {
                let setting = |it: &String| (format!("{}={it}", option.id), *it == option.value);
                option.choices.iter().map(setting)
            })),
            "/approve" => {
                let now = next.approve.or(self.session.as_ref().map(|session| session.approve));
                one_of(&POLICIES.map(String::from), now.map(|it| it.to_string()).as_ref())
            }
            "/open" => Vec::from_iter(
                self.transcript
                    .iter()
                    .flat_map(|it| it.children())
                    .map(|name| (name.into(), false)),
            ),
            _ => Vec::new(),
        };
        let mut fitting: Vec<_> = choices.into_iter().filter(|it| it.0.contains(part)).collect();
        // What is set comes first, so that a second Enter changes nothing.
        fitting.sort_by_key(|(word, is_set)| (word != part, !is_set));
        let suggestion = |(word, is_set): (String, bool)| {
            let detail = if is_set { "set now" } else { "" }.to_owned();
            Suggestion { word: clean::line(&word), detail, is_last: true }
        };
        fitting.into_iter().map(suggestion).collect()
    }
}

/// The `paths` that hold `part`: first those that start with it, then those whose name does.
fn files_with(paths: &[String], part: &str) -> Vec<Suggestion> {
    let lower = part.trim_start_matches('"').to_lowercase();
    let ranked = paths.iter().filter(|path| *path != part || !path.ends_with('/'));
    let ranked = ranked.filter_map(|path| {
        let folded = path.to_lowercase();
        let name = folded.trim_end_matches('/').rsplit('/').next()?;
        let rank = (path != part, !folded.starts_with(&lower), !name.starts_with(&lower));
        folded.contains(&lower).then_some((rank, path))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let suggestion = |(_, path): (_, &String)| Suggestion {
        word: files::mention(path),
        detail: String::new(),
        is_last: false,
    };
    ranked.into_iter().take(SUGGESTED_FILES).map(suggestion).collect()
}
