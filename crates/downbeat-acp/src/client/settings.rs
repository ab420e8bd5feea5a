//! An agent's modes and models, whichever way it offers them.

use downbeat_domain::{AgentSettings, Failure, FailureCode, Supervision};
use serde_json::{Value, json};

use super::wire::{items, string};
use crate::profile::{PLAN_MODE, Profile};

const READ_ONLY_MODES: [&str; 2] = ["read-only", PLAN_MODE];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Topic {
    Mode,
    /// A switch for plan mode, where that is set apart from the other modes.
    Planning,
    Model,
}

/// One thing that can be set.
#[derive(Debug)]
struct Selector {
    topic: Topic,
    /// The id of the config option. With none, the topic has a method of its own.
    option: Option<String>,
    values: Vec<String>,
    /// Unknown while a change is on its way.
    current: Option<String>,
}

/// One request that changes a setting.
#[derive(Debug, PartialEq)]
pub struct Change {
    topic: Topic,
    option: Option<String>,
    pub value: String,
}

#[derive(Debug, Default)]
pub struct Settings {
    /// Config options come first, because they replace the older methods.
    selectors: Vec<Selector>,
    initial_mode: Option<String>,
}

impl Settings {
    /// From the reply that opened a session.
    pub fn read(session: &Value) -> Self {
        let older = |topic, state: &Value, [list, id, current]: [&str; 3]| Selector {
            topic,
            option: None,
            values: items(&state[list]).filter_map(|entry| string(&entry[id])).collect(),
            current: string(&state[current]),
        };
        let mut selectors = vec![
            older(Topic::Mode, &session["modes"], ["availableModes", "id", "currentModeId"]),
            older(
                Topic::Model,
                &session["models"],
                ["availableModels", "modelId", "currentModelId"],
            ),
        ];
        selectors.retain(|selector| !selector.values.is_empty());
        let mut settings = Self { selectors, initial_mode: None };
        settings.adopt_options(session);
        settings.initial_mode = settings.current(Topic::Mode).map(str::to_owned);
        settings
    }

    /// Reads the `configOptions` of `message`, if it has them.
    pub fn adopt_options(&mut self, message: &Value) {
        let options: Vec<_> = items(&message["configOptions"]).filter_map(config_option).collect();
        self.selectors.retain(|old| options.iter().all(|new| new.option != old.option));
        self.selectors.splice(..0, options);
    }

    pub fn adopt_mode(&mut self, mode: &str) {
        self.set(Topic::Mode, Some(mode));
    }

    /// The mode as a user would name it.
    pub fn mode(&self) -> Option<&str> {
        self.current(Topic::Planning)
            .filter(|&mode| mode == PLAN_MODE)
            .or(self.current(Topic::Mode))
    }

    /// The mode that makes the agent ask for permission, used if the user chooses none.
    pub fn default_mode(&self, profile: Option<Profile>) -> Option<&str> {
        profile.and_then(Profile::asking_mode).or(self.own_mode())
    }

    pub fn modes(&self) -> Vec<String> {
        let plan = self.offers(Topic::Planning, PLAN_MODE).map(|_| PLAN_MODE);
        self.values(Topic::Mode).chain(plan).map(str::to_owned).collect()
    }

    pub fn models(&self) -> Vec<String> {
        self.values(Topic::Model).map(str::to_owned).collect()
    }

    /// The changes that give `wanted`. The model comes first, since it may limit the modes.
    pub fn changes(
        &self,
        wanted: &AgentSettings,
        profile: Option<Profile>,
    ) -> Result<Vec<Change>, Failure> {
        let read_only = READ_ONLY_MODES.into_iter().find(|m| self.offers(Topic::Mode, m).is_some());
        let chosen = match wanted.supervision {
            Supervision::ReadOnly => read_only,
            _ => wanted.mode.as_deref(),
        };
        let switched =
            chosen.filter(|&m| m == PLAN_MODE && self.offers(Topic::Planning, m).is_some());
        let planning = switched.or(self.values(Topic::Planning).find(|&mode| mode != PLAN_MODE));
        let asking = profile.and_then(Profile::asking_mode);
        let asking = match wanted.supervision {
            Supervision::Unattended => self.unattended_mode(profile),
            _ => asking,
        };
        let mode = chosen.filter(|_| switched.is_none()).or(asking).or(self.own_mode());

        let model = wanted.model.as_deref();
        [(Topic::Model, model), (Topic::Mode, mode), (Topic::Planning, planning)]
            .into_iter()
            .filter_map(|(topic, value)| self.change(topic, value?).transpose())
            .collect()
    }

    /// The request that makes `change`. Until [`Self::finish`], the setting counts as unknown.
    pub fn begin(&mut self, change: &Change, session: &str) -> (&'static str, Value) {
        self.set(change.topic, None);
        let Change { topic, option, value } = change;
        match (option, topic) {
            (Some(id), _) => (
                "session/set_config_option",
                json!({ "sessionId": session, "configId": id, "value": value }),
            ),
            (None, Topic::Model) => {
                ("session/set_model", json!({ "sessionId": session, "modelId": value }))
            }
            (None, _) => ("session/set_mode", json!({ "sessionId": session, "modeId": value })),
        }
    }

    pub fn finish(&mut self, change: &Change, reply: &Value) {
        self.set(change.topic, Some(&change.value));
        self.adopt_options(reply);
    }

    fn change(&self, topic: Topic, value: &str) -> Result<Option<Change>, Failure> {
        if let Some(selector) = self.offers(topic, value) {
            let change = Change { topic, option: selector.option.clone(), value: value.to_owned() };
            return Ok((selector.current.as_deref() != Some(value)).then_some(change));
        }
        let (what, valid) = match topic {
            Topic::Model => ("model", self.models()),
            Topic::Mode | Topic::Planning => ("mode", self.modes()),
        };
        let advice = match valid.is_empty() {
            true => format!("it offers no choice of {what}, so leave that out"),
            false => format!("choose one of: {}", valid.join(", ")),
        };
        Err(FailureCode::InvalidSetting
            .because(format!("the agent has no {what} {value:?}; {advice}")))
    }

    /// The mode to use in place of its own when everything is allowed, if its own will not do.
    fn unattended_mode(&self, profile: Option<Profile>) -> Option<&str> {
        let modes = profile?.unattended_modes(self.own_mode()?);
        modes.iter().copied().find(|mode| self.offers(Topic::Mode, mode).is_some())
    }

    /// The mode that the agent picks by itself. A restored session may open in plan mode.
    fn own_mode(&self) -> Option<&str> {
        let usable = |mode: &&str| *mode != PLAN_MODE && self.offers(Topic::Mode, mode).is_some();
        self.initial_mode.as_deref().into_iter().chain(self.values(Topic::Mode)).find(usable)
    }

    fn on(&self, topic: Topic) -> impl Iterator<Item = &Selector> {
        self.selectors.iter().filter(move |selector| selector.topic == topic)
    }

    fn offers(&self, topic: Topic, value: &str) -> Option<&Selector> {
        self.on(topic).find(|selector| selector.values.iter().any(|offered| offered == value))
    }

    fn values(&self, topic: Topic) -> impl Iterator<Item = &str> {
        self.on(topic).take(1).flat_map(|selector| &selector.values).map(String::as_str)
    }

    fn current(&self, topic: Topic) -> Option<&str> {
        self.on(topic).next()?.current.as_deref()
    }

    fn set(&mut self, topic: Topic, value: Option<&str>) {
        for selector in self.selectors.iter_mut().filter(|selector| selector.topic == topic) {
            selector.current = value.map(str::to_owned);
        }
    }
}

fn config_option(option: &Value) -> Option<Selector> {
    let id = option["id"].as_str()?;
    let topic = match option["category"].as_str().unwrap_or(id) {
        "mode" => Topic::Mode,
        "collaboration_mode" => Topic::Planning,
        "model" => Topic::Model,
        _ => return None,
    };
    // An entry is a value, or a group of them.
    let entries =
        items(&option["options"]).flat_map(|entry| items(&entry["options"]).chain([entry]));
    let values = entries.filter_map(|entry| string(&entry["value"])).collect();
    Some(Selector {
        topic,
        option: Some(id.to_owned()),
        values,
        current: string(&option["currentValue"]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn option(id: &str, current: &str, values: &[&str]) -> Value {
        let values: Vec<_> = values.iter().map(|value| json!({ "value": value })).collect();
        json!({ "id": id, "category": id, "currentValue": current, "options": values })
    }

    fn codex(planning: &str) -> Settings {
        Settings::read(&json!({ "configOptions": [
            option("mode", "agent", &["read-only", "agent", "agent-full-access"]),
            option("collaboration_mode", planning, &["default", "plan"]),
        ]}))
    }

    fn changes(settings: &Settings, mode: Option<&str>, supervision: Supervision) -> Vec<String> {
        let mut wanted = AgentSettings::default();
        (wanted.mode, wanted.supervision) = (mode.map(str::to_owned), supervision);
        let changes = settings.changes(&wanted, Some(Profile::Codex)).unwrap();
        changes.into_iter().map(|c| format!("{}={}", c.option.unwrap(), c.value)).collect()
    }

    #[test]
    fn supervision_picks_the_mode_unless_one_is_chosen_and_read_only_always_does() {
        let settings = codex("default");
        let full = Some("agent-full-access");
        assert_eq!(changes(&settings, None, Supervision::Asking), ["mode=read-only"]);
        assert_eq!(changes(&settings, None, Supervision::Unattended), ["mode=read-only"]);
        assert_eq!(changes(&settings, full, Supervision::Asking), ["mode=agent-full-access"]);
        assert_eq!(changes(&settings, full, Supervision::ReadOnly), ["mode=read-only"]);
    }

    #[test]
    fn a_separate_plan_switch_is_one_more_mode() {
        assert_eq!(codex("default").modes(), ["read-only", "agent", "agent-full-access", "plan"]);
        assert_eq!(codex("plan").mode(), Some("plan"));
        assert_eq!(
            changes(&codex("default"), Some("plan"), Supervision::Asking),
            ["mode=read-only", "collaboration_mode=plan"]
        );
        assert_eq!(
            changes(&codex("plan"), None, Supervision::Unattended),
            ["mode=read-only", "collaboration_mode=default"]
        );
    }
}
