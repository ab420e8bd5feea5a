//! The agent's mode, model, options and slash commands, as the editor shows and sets them.

use downbeat_api::TurnRequest;
use downbeat_domain::{AgentCommand, AgentOption, OptionValues, OptionsView, TurnId};

use crate::acp::{self, SessionConfigOptionCategory as Category, SessionUpdate};
use crate::rpc::{self, Result};

pub const MODE: &str = "mode";
const MODEL: &str = "model";

/// What the agent offers, with what the editor has chosen on top.
#[derive(Default)]
pub struct Options {
    offered: OptionsView,
    /// Whether the daemon may have something newer than `offered`.
    pub is_stale: bool,
    /// Choices that go with the editor's next prompt.
    chosen: OptionValues,
    /// Choices that went with a prompt that has not ended.
    sent: Vec<(TurnId, OptionValues)>,
    shown: Vec<acp::SessionConfigOption>,
    shown_commands: Vec<AgentCommand>,
}

impl Options {
    pub fn adopt(&mut self, offered: OptionsView) {
        self.offered = offered;
        self.is_stale = false;
    }

    /// Checks the editor's choice, and holds it for its next prompt.
    pub fn choose(&mut self, id: String, value: String) -> Result<()> {
        let option = self.all().into_iter().find(|option| option.id == id);
        let option = option.ok_or_else(|| rpc::invalid(format!("there is no option {id:?}")))?;
        if !option.choices.contains(&value) {
            let choices = option.choices.join(", ");
            return Err(rpc::invalid(format!(
                "there is no {id} {value:?}; choose one of: {choices}"
            )));
        }
        self.chosen.insert(id, value);
        Ok(())
    }

    pub fn add_to(&self, request: &mut TurnRequest) {
        request.options.clone_from(&self.chosen);
        request.mode = request.options.remove(MODE);
        request.model = request.options.remove(MODEL);
    }

    /// Notes that the choices went with the prompt of `turn`.
    pub fn sent_with(&mut self, turn: &TurnId) {
        if !self.chosen.is_empty() {
            self.sent.push((turn.clone(), std::mem::take(&mut self.chosen)));
        }
    }

    /// By the end of its turn, a choice is the session's or has been refused.
    pub fn end_turn(&mut self, turn: &TurnId) {
        self.is_stale |= self.sent.iter().any(|(with, _)| with == turn);
        self.sent.retain(|(with, _)| with != turn);
    }

    /// The whole list, for a reply to the editor.
    pub fn show(&mut self) -> Vec<acp::SessionConfigOption> {
        self.shown = self.all().into_iter().map(config_option).collect();
        self.shown.clone()
    }

    /// What the editor has yet to be told.
    pub fn updates(&mut self) -> Vec<SessionUpdate> {
        let mut updates = Vec::new();
        let before = std::mem::take(&mut self.shown);
        if self.show() != before {
            let update = acp::ConfigOptionUpdate::new(self.shown.clone());
            updates.push(SessionUpdate::ConfigOptionUpdate(update));
        }
        if self.offered.commands != self.shown_commands {
            self.shown_commands.clone_from(&self.offered.commands);
            let commands = self.shown_commands.iter().map(command).collect();
            let update = acp::AvailableCommandsUpdate::new(commands);
            updates.push(SessionUpdate::AvailableCommandsUpdate(update));
        }
        updates
    }

    /// Every setting as an option: an editor that shows options ignores the older list of modes.
    fn all(&self) -> Vec<AgentOption> {
        let OptionsView { modes, mode, models, model, options, .. } = &self.offered;
        let setting = |id: &str, name: &str, value: &Option<String>, choices: &Vec<String>| {
            let mut option = AgentOption::default();
            option.id = id.to_owned();
            option.name = name.to_owned();
            option.category = Some(id.to_owned());
            option.value = value.clone().filter(|_| !choices.is_empty())?;
            option.choices.clone_from(choices);
            if !choices.contains(&option.value) {
                option.choices.push(option.value.clone());
            }
            Some(option)
        };
        let first = [setting(MODE, "Mode", mode, modes), setting(MODEL, "Model", model, models)];
        let mut all = OptionsView::default();
        all.options = first.into_iter().flatten().chain(options.iter().cloned()).collect();
        for values in self.sent.iter().map(|(_, values)| values).chain([&self.chosen]) {
            all.choose(values);
        }
        all.options
    }
}

fn config_option(option: AgentOption) -> acp::SessionConfigOption {
    let choice = |value: &String| acp::SessionConfigSelectOption::new(value.clone(), value);
    let choices: Vec<_> = option.choices.iter().map(choice).collect();
    // On the wire, a category that the schema knows is the same string.
    acp::SessionConfigOption::select(option.id, option.name, option.value, choices)
        .category(option.category.map(Category::Other))
}

fn command(command: &AgentCommand) -> acp::AvailableCommand {
    let input = command.hint.as_ref().map(acp::UnstructuredCommandInput::new);
    acp::AvailableCommand::new(&command.name, &command.description)
        .input(input.map(acp::AvailableCommandInput::Unstructured))
}

/// The update that gives a session `title`, or takes its title away.
pub fn title(title: Option<String>) -> SessionUpdate {
    SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title))
}
