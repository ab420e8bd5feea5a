//! What an agent lets its user choose: modes, models, options and slash commands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{AgentInfo, Result, limits};

/// The values that are chosen for an agent's options, by id.
pub type OptionValues = BTreeMap<String, String>;

/// One setting of an agent besides its mode and its model, such as its effort.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct AgentOption {
    /// The agent's id for it.
    pub id: String,
    /// What the agent calls it.
    pub name: String,
    /// What kind of setting it is, such as `thought_level`.
    pub category: Option<String>,
    /// Its present value.
    pub value: String,
    /// The values that it takes.
    pub choices: Vec<String>,
}

impl AgentOption {
    /// The id that means the agent's effort, whatever that agent calls it.
    pub const EFFORT: &str = "effort";

    /// The one of `options` that `id` means.
    pub fn find<'a>(options: &'a [Self], id: &str) -> Option<&'a Self> {
        let is_effort = |option: &&Self| option.category.as_deref() == Some("thought_level");
        let effort = options.iter().find(is_effort).filter(|_| id == Self::EFFORT);
        options.iter().find(|option| option.id == id).or(effort)
    }
}

/// A slash command. A prompt that starts with `/` and its name runs it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct AgentCommand {
    /// Its name, without the slash.
    pub name: String,
    /// What it does.
    pub description: String,
    /// What may follow its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// What an agent offers at one moment. Setting one thing, such as the model, may change the rest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AgentOffer {
    /// The ids of its modes.
    pub modes: Vec<String>,
    /// The ids of its models.
    pub models: Vec<String>,
    /// The model that it is set to.
    pub model: Option<String>,
    /// Its other settings.
    pub options: Vec<AgentOption>,
}

impl AgentInfo {
    /// Replaces what the agent offered before with `offer`.
    pub fn adopt(&mut self, offer: AgentOffer) {
        self.modes = offer.modes;
        self.models = offer.models;
        self.model = offer.model;
        self.options = Some(offer.options);
    }
}

/// All that can be chosen for an agent, as clients see it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct OptionsView {
    /// The ids of its modes.
    pub modes: Vec<String>,
    /// The ids of its models.
    pub models: Vec<String>,
    /// Its other settings, each with the value that the next prompt would get.
    pub options: Vec<AgentOption>,
    /// Its slash commands.
    pub commands: Vec<AgentCommand>,
    /// The mode that was chosen, or else the one that it asks in.
    pub mode: Option<String>,
    /// The model that the next prompt would get.
    pub model: Option<String>,
    /// Whether the agent has listed its options. For a session, it does so when it starts.
    pub listed: bool,
}

impl OptionsView {
    /// What the agent that gave `info` and `commands` offers when nothing is chosen.
    pub fn new(info: AgentInfo, commands: Vec<AgentCommand>) -> Self {
        Self {
            modes: info.modes,
            models: info.models,
            listed: info.options.is_some(),
            options: info.options.unwrap_or_default(),
            commands,
            mode: info.default_mode,
            model: info.model,
        }
    }

    /// Shows each of `values` that is on offer as the value of its option.
    pub fn choose(&mut self, values: &OptionValues) {
        for option in &mut self.options {
            if let Some(value) = values.get(&option.id).filter(|it| option.choices.contains(it)) {
                option.value.clone_from(value);
            }
        }
    }
}

/// A mode, a model and options, as a client chose them.
pub(crate) struct Choices {
    pub mode: Option<String>,
    pub model: Option<String>,
    pub options: OptionValues,
}

impl Choices {
    /// Checks `options`. The ids `mode` and `model` among them mean the mode and the model.
    pub fn new(
        mode: &Option<String>,
        model: &Option<String>,
        options: &OptionValues,
    ) -> Result<Self> {
        if options.len() > limits::OPTIONS {
            refuse!(LimitExceeded, "at most {} options can be set", limits::OPTIONS);
        }
        for (id, value) in options {
            if id.len().max(value.len()) > limits::ID_BYTES {
                let limit = limits::ID_BYTES;
                refuse!(LimitExceeded, "an option's id or value is over {limit} bytes");
            }
            if id.is_empty() {
                refuse!(InvalidArgument, "the option with the value {value:?} has no id");
            }
        }
        let mut options = options.clone();
        let mut take = |id: &str, given: &Option<String>| match (options.remove(id), given) {
            (Some(option), Some(given)) if option != *given => {
                refuse!(InvalidArgument, "the {id} is given as both {given:?} and {option:?}")
            }
            (option, given) => Ok(option.or(given.clone())),
        };
        let mode = take("mode", mode)?;
        let model = take("model", model)?;
        Ok(Self { mode, model, options })
    }
}
