//! Reports what an agent offers, the settings that it changes by itself, and its title.

use downbeat_domain::{AgentCommand, AgentOffer, Report};
use serde_json::Value;

use super::Conversation;
use super::turns::Turn;
use crate::client::wire::{items, string};
use crate::limits;

/// What the host has been told, so that nothing is reported twice.
#[derive(Default)]
pub struct Listed {
    pub offer: AgentOffer,
    pub commands: Option<Vec<AgentCommand>>,
    /// Notes for the user, which a turn shows once.
    notes: Vec<String>,
    notes_shown: usize,
}

impl Conversation {
    /// Has the next turn show `note`, unless an earlier one has.
    pub fn note(&mut self, note: String) {
        let notes = &mut self.listed.notes;
        if notes.len() < limits::DIAGNOSTICS && !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Has the open turn show `text`, unless it has. With no turn open, the next one does.
    pub fn note_once(&mut self, text: String) {
        let is_open = |turn: &&mut Turn| turn.parent().is_none() && !turn.has_ended();
        let Some(turn) = self.turns.iter_mut().rfind(is_open) else { return self.note(text) };
        if turn.notices.len() < limits::DIAGNOSTICS && !turn.notices.contains(&text) {
            turn.notices.push(text.clone());
            turn.transcript.notice(text, &mut self.outbox);
        }
    }

    pub fn report_offer(&mut self) {
        let offer = self.settings.offer();
        if offer != self.listed.offer {
            self.listed.offer = offer.clone();
            self.outbox.push(Report::Offered(offer));
        }
    }

    /// Completes the turn that a prompt has just opened. `command` is that prompt without its
    /// slash, if it is a command.
    pub(super) fn after_prompt(&mut self, command: Option<&str>) {
        let Some(turn) = self.turns.back_mut() else { return };
        turn.is_command = command.is_some();
        for note in self.listed.notes.iter().skip(self.listed.notes_shown) {
            turn.transcript.notice(note.clone(), &mut self.outbox);
        }
        if let Some(warning) = self.profile.zip(command).and_then(|(it, c)| it.warning_for(c)) {
            turn.transcript.notice(warning.to_owned(), &mut self.outbox);
        }
        self.listed.notes_shown = self.listed.notes.len();
        if let Some((id, value)) = self.profile.zip(command).and_then(|(it, c)| it.option_set_by(c))
        {
            let before = self.settings.offer();
            self.settings.assume(id, &value);
            self.report_changes_since(&before);
            self.report_offer();
        }
    }

    pub(super) fn on_settings(&mut self, turn: Option<usize>, update: &Value) -> bool {
        let mode_before = self.settings.mode().map(str::to_owned);
        let before = self.settings.offer();
        self.settings.adopt_options(update);
        if let Some(mode) = update["currentModeId"].as_str().or(update["modeId"].as_str()) {
            self.settings.adopt_mode(mode);
        }
        // Between turns, a change of mode is one that we asked for.
        let running = turn.map(|index| &mut self.turns[index]).filter(|turn| turn.is_running());
        let is_agents_own = running.is_some() || (turn.is_some() && !self.settings.is_changing);
        if let Some(turn) = running
            && let Some(mode) =
                self.settings.mode().filter(|&it| Some(it) != mode_before.as_deref())
        {
            self.outbox.push(Report::ModeChanged { mode: mode.to_owned() });
            if turn.is_command {
                turn.transcript.notice(format!("The mode is now {mode}."), &mut self.outbox);
            }
        }
        if is_agents_own {
            self.report_changes_since(&before);
        }
        // Until the session is open, the reply that opens it is still to say what is on offer.
        if !self.session.is_empty() && !self.settings.is_changing {
            self.report_offer();
        }
        true
    }

    pub(super) fn on_commands(&mut self, update: &Value) -> bool {
        let commands: Vec<_> = items(&update["availableCommands"]).filter_map(command).collect();
        if self.listed.commands.as_ref() != Some(&commands) {
            self.listed.commands = Some(commands.clone());
            self.outbox.push(Report::CommandsListed { commands });
        }
        true
    }

    /// Reports the title in `update`, if it has one. A null takes the title away.
    pub(super) fn read_title(&mut self, update: &Value) {
        if update["sessionUpdate"] == "session_info_update"
            && let Some(title) = update.get("title")
        {
            self.outbox.push(Report::Titled { title: string(title).unwrap_or_default() });
        }
    }

    /// Reports each value that differs from `before`. An option that comes or goes is no change.
    fn report_changes_since(&mut self, before: &AgentOffer) {
        let now = self.settings.offer();
        if let Some(model) =
            now.model.filter(|it| before.model.as_ref().is_some_and(|was| was != it))
        {
            self.outbox.push(Report::ModelChanged { model });
        }
        for option in now.options {
            if before.options.iter().any(|was| was.id == option.id && was.value != option.value) {
                self.outbox.push(Report::OptionChanged { id: option.id, value: option.value });
            }
        }
    }
}

fn command(listed: &Value) -> Option<AgentCommand> {
    let mut command = AgentCommand::default();
    command.name = string(&listed["name"])?;
    command.description = string(&listed["description"]).unwrap_or_default();
    command.hint = string(&listed["input"]["hint"]);
    Some(command)
}
