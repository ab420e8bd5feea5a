//! An agent's modes, models and options, whichever way it offers them.

use downbeat_domain::{AgentOffer, AgentOption, AgentSettings, OptionValues, Supervision, limits};
use serde_json::{Value, json};

use super::wire::{items, string};
use crate::profile::{PLAN_MODE, Profile};

const READ_ONLY_MODES: [&str; 2] = ["read-only", PLAN_MODE];
/// The values of an option that is a boolean on the wire.
const SWITCH: [&str; 2] = ["off", "on"];

#[derive(Debug, Clone, PartialEq)]
pub enum Topic {
    Mode,
    /// A switch for plan mode, where that is set apart from the other modes.
    Planning,
    Model,
    /// Any other config option, by its id.
    Option(String),
}

/// One thing that can be set.
#[derive(Debug)]
struct Selector {
    topic: Topic,
    /// Its config option. With none, the topic has a method of its own.
    option: Option<ConfigOption>,
    values: Vec<String>,
    current: Option<String>,
    /// Whether the agent's side of the protocol is known to have `current` too.
    is_confirmed: bool,
}

#[derive(Debug)]
struct ConfigOption {
    id: String,
    name: String,
    category: Option<String>,
    is_boolean: bool,
}

/// A value that a setting should have.
#[derive(Debug, Clone, PartialEq)]
pub struct Wish {
    pub topic: Topic,
    pub value: String,
    /// Whether the prompt must fail if it cannot be had.
    pub is_required: bool,
}

/// One request that changes a setting.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub wish: Wish,
    option: Option<String>,
    is_boolean: bool,
}

#[derive(Debug, Default)]
pub struct Settings {
    /// Whether the agent runs in Downbeat's sandbox.
    pub is_sandboxed: bool,
    /// Config options come first, because they replace the older methods.
    selectors: Vec<Selector>,
    initial_mode: Option<String>,
    /// Whether a change of ours is on its way.
    pub is_changing: bool,
}

impl Settings {
    /// From the reply that opened a session.
    pub fn read(session: &Value) -> Self {
        let older = |topic, state: &Value, [list, id, current]: [&str; 3]| Selector {
            topic,
            option: None,
            values: items(&state[list]).filter_map(|entry| string(&entry[id])).collect(),
            current: string(&state[current]),
            is_confirmed: true,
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
        let mut settings = Self { selectors, ..Self::default() };
        settings.adopt_options(session);
        settings.initial_mode = settings.current(&Topic::Mode).map(str::to_owned);
        settings
    }

    /// Reads the `configOptions` of `message`, if it has them. They are always the whole list.
    pub fn adopt_options(&mut self, message: &Value) {
        let Some(listed) = message["configOptions"].as_array() else { return };
        let model = self.current(&Topic::Model).map(str::to_owned);
        let mut options: Vec<Selector> = Vec::new();
        for option in listed.iter().take(limits::OPTIONS) {
            options.extend(config_option(option, &options));
        }
        self.selectors.retain(|old| old.option.is_none());
        self.selectors.splice(..0, options);
        if model.is_some_and(|model| self.current(&Topic::Model) != Some(&model)) {
            self.on_mut(&Topic::Model).skip(1).for_each(|older| older.current = None);
        }
    }

    pub fn adopt_mode(&mut self, mode: &str) {
        for selector in self.on_mut(&Topic::Mode) {
            selector.current = Some(mode.to_owned());
        }
    }

    /// Takes `value` as that of the option `id`, although the agent has not reported it. It is sent
    /// with the next changes, so that the agent does not report the old one again.
    pub fn assume(&mut self, id: &str, value: &str) {
        let topic = Topic::Option(id.to_owned());
        for selector in self.on_mut(&topic).filter(|selector| selector.has(value)) {
            selector.current = Some(value.to_owned());
            selector.is_confirmed = false;
        }
    }

    /// The mode as a user would name it.
    pub fn mode(&self) -> Option<&str> {
        self.current(&Topic::Planning)
            .filter(|&mode| mode == PLAN_MODE)
            .or(self.current(&Topic::Mode))
    }

    /// The mode that makes the agent ask for permission, used if the user chooses none.
    pub fn default_mode(&self, profile: Option<Profile>) -> Option<&str> {
        profile.and_then(Profile::asking_mode).or(self.own_mode())
    }

    pub fn modes(&self) -> Vec<String> {
        let plan = self.offers(&Topic::Planning, PLAN_MODE).map(|_| PLAN_MODE);
        self.values(&Topic::Mode).chain(plan).map(str::to_owned).collect()
    }

    pub fn offer(&self) -> AgentOffer {
        let mut offer = AgentOffer::default();
        offer.modes = self.modes();
        offer.models = self.values(&Topic::Model).map(str::to_owned).collect();
        offer.model = self.current(&Topic::Model).map(str::to_owned);
        offer.options = self.selectors.iter().filter_map(Selector::as_option).collect();
        offer
    }

    /// What `wanted` comes to with what is on offer now. The model comes first, since it decides
    /// which modes and options there are.
    pub fn wishes(&self, wanted: &AgentSettings, profile: Option<Profile>) -> Vec<Wish> {
        let read_only =
            READ_ONLY_MODES.into_iter().find(|m| self.offers(&Topic::Mode, m).is_some());
        // Its own sandbox cannot start in Downbeat's, which then is what keeps a consult read-only.
        let unconfined = profile.and_then(Profile::unconfined_mode).filter(|_| self.is_sandboxed);
        let unconfined = unconfined.filter(|mode| self.offers(&Topic::Mode, mode).is_some());
        let chosen = match wanted.supervision {
            Supervision::ReadOnly => unconfined.or(read_only),
            _ => wanted.mode.as_deref(),
        };
        let switched =
            chosen.filter(|&m| m == PLAN_MODE && self.offers(&Topic::Planning, m).is_some());
        let planning = switched.or(self.values(&Topic::Planning).find(|&mode| mode != PLAN_MODE));
        let asking = profile.and_then(Profile::asking_mode);
        let asking = match wanted.supervision {
            Supervision::Unattended => unconfined.or(self.unattended_mode(profile)),
            _ => asking,
        };
        let mode = chosen.filter(|_| switched.is_none()).or(asking).or(self.own_mode());

        let model = wanted.model.as_deref();
        let mut wishes: Vec<_> =
            [(Topic::Model, model), (Topic::Mode, mode), (Topic::Planning, planning)]
                .into_iter()
                .filter_map(|(topic, value)| {
                    let is_required = topic != Topic::Model || !wanted.is_model_optional;
                    Some(Wish { topic, value: value?.to_owned(), is_required })
                })
                .collect();
        let asked = self.option_wishes(&wanted.options, true);
        let mut kept = self.option_wishes(&wanted.kept_options, false);
        kept.retain(|kept| asked.iter().all(|asked| asked.topic != kept.topic));
        wishes.extend(kept.into_iter().chain(asked));
        wishes
    }

    /// The wishes that would bring back every setting as it is now.
    pub fn snapshot(&self) -> Vec<Wish> {
        let wish = |selector: &Selector| {
            let value = self.current(&selector.topic)?.to_owned();
            Some(Wish { topic: selector.topic.clone(), value, is_required: false })
        };
        let mut wishes: Vec<_> = self.selectors.iter().filter_map(wish).collect();
        wishes.sort_by_key(|wish| wish.topic != Topic::Model);
        wishes
    }

    /// The change that would grant `wish`, unless it is granted already or not on offer.
    pub fn change_for(&self, wish: &Wish) -> Option<Change> {
        let selector = self.offers(&wish.topic, &wish.value)?;
        let option = selector.option.as_ref();
        (!selector.is_confirmed || selector.current.as_ref() != Some(&wish.value)).then(|| Change {
            wish: wish.clone(),
            option: option.map(|option| option.id.clone()),
            is_boolean: option.is_some_and(|option| option.is_boolean),
        })
    }

    /// Why `wish` cannot be granted, with what could be, if it is not on offer.
    pub fn why_not(&self, Wish { topic, value, .. }: &Wish) -> Option<String> {
        if self.offers(topic, value).is_some() || self.current(topic) == Some(value) {
            return None;
        }
        let (what, asked, valid) = match topic {
            Topic::Model => ("model", value, self.offer().models),
            Topic::Mode | Topic::Planning => ("mode", value, self.modes()),
            Topic::Option(id) => match self.on(topic).next() {
                Some(selector) => (id.as_str(), value, selector.values.clone()),
                None => ("option", id, self.offer().options.into_iter().map(|it| it.id).collect()),
            },
        };
        let advice = match valid.is_empty() {
            true => format!("it offers no choice of {what}, so leave that out"),
            false => format!("choose one of: {}", valid.join(", ")),
        };
        let model = self.current(&Topic::Model).filter(|_| matches!(topic, Topic::Option(_)));
        let with = model.map(|model| format!(" with the model {model}")).unwrap_or_default();
        Some(format!("the agent has no {what} {asked:?}{with}; {advice}"))
    }

    /// The request that makes `change`. Until [`Self::finish`], the setting counts as unknown.
    pub fn begin(&mut self, change: &Change, session: &str) -> (&'static str, Value) {
        let Change { wish: Wish { topic, value, .. }, option, is_boolean } = change;
        self.is_changing = true;
        self.on_mut(topic).for_each(|selector| selector.is_confirmed = false);
        match (option, topic) {
            (Some(id), _) => {
                let mut params = json!({ "sessionId": session, "configId": id, "value": value });
                if *is_boolean {
                    params["type"] = "boolean".into();
                    params["value"] = (value == SWITCH[1]).into();
                }
                ("session/set_config_option", params)
            }
            (None, Topic::Model) => {
                ("session/set_model", json!({ "sessionId": session, "modelId": value }))
            }
            (None, _) => ("session/set_mode", json!({ "sessionId": session, "modeId": value })),
        }
    }

    pub fn finish(&mut self, Change { wish, .. }: &Change, reply: &Value) {
        for selector in self.on_mut(&wish.topic) {
            selector.current = selector.has(&wish.value).then(|| wish.value.clone());
            selector.is_confirmed = true;
        }
        self.adopt_options(reply);
    }

    pub fn current(&self, topic: &Topic) -> Option<&str> {
        self.on(topic).find_map(|selector| selector.current.as_deref())
    }

    fn option_wishes(&self, values: &OptionValues, is_required: bool) -> Vec<Wish> {
        let offered: Vec<_> = self.selectors.iter().filter_map(Selector::as_option).collect();
        let wish = |(id, value): (&String, &String)| {
            let id = AgentOption::find(&offered, id).map_or(id, |option| &option.id);
            Wish { topic: Topic::Option(id.clone()), value: value.clone(), is_required }
        };
        values.iter().map(wish).collect()
    }

    /// The mode to use in place of its own when everything is allowed, if its own will not do.
    fn unattended_mode(&self, profile: Option<Profile>) -> Option<&str> {
        let modes = profile?.unattended_modes(self.own_mode()?);
        modes.iter().copied().find(|mode| self.offers(&Topic::Mode, mode).is_some())
    }

    /// The mode that the agent picks by itself. A restored session may open in plan mode.
    fn own_mode(&self) -> Option<&str> {
        let usable = |mode: &&str| *mode != PLAN_MODE && self.offers(&Topic::Mode, mode).is_some();
        self.initial_mode.as_deref().into_iter().chain(self.values(&Topic::Mode)).find(usable)
    }

    fn on(&self, topic: &Topic) -> impl Iterator<Item = &Selector> + use<'_> {
        let topic = topic.clone();
        self.selectors.iter().filter(move |selector| selector.topic == topic)
    }

    fn on_mut(&mut self, topic: &Topic) -> impl Iterator<Item = &mut Selector> {
        self.selectors.iter_mut().filter(move |selector| selector.topic == *topic)
    }

    /// The older list of modes is never updated, so a config option hides it. That of models
    /// stays of use, since Codex has other ids there, which include an effort.
    fn offers(&self, topic: &Topic, value: &str) -> Option<&Selector> {
        let lists = if *topic == Topic::Model { 2 } else { 1 };
        self.on(topic).take(lists).find(|selector| selector.has(value))
    }

    fn values(&self, topic: &Topic) -> impl Iterator<Item = &str> + use<'_> {
        self.on(topic).take(1).flat_map(|selector| &selector.values).map(String::as_str)
    }
}

impl Selector {
    fn has(&self, value: &str) -> bool {
        self.values.iter().any(|offered| offered == value)
    }

    fn as_option(&self) -> Option<AgentOption> {
        let config = self.option.as_ref().filter(|_| matches!(self.topic, Topic::Option(_)))?;
        let mut option = AgentOption::default();
        option.id.clone_from(&config.id);
        option.name.clone_from(&config.name);
        option.category.clone_from(&config.category);
        option.value = self.current.clone().unwrap_or_default();
        option.choices.clone_from(&self.values);
        Some(option)
    }
}

/// Reads one config option. Only the first of its category is the mode or the model.
fn config_option(option: &Value, earlier: &[Selector]) -> Option<Selector> {
    let id = option["id"].as_str()?;
    let topic = match option["category"].as_str().unwrap_or(id) {
        "mode" => Some(Topic::Mode),
        "collaboration_mode" => Some(Topic::Planning),
        "model" => Some(Topic::Model),
        _ => None,
    };
    let topic = topic.filter(|topic| earlier.iter().all(|other| other.topic != *topic));
    let switch = option["currentValue"].as_bool();
    // An entry is a value, or a group of them.
    let entries =
        items(&option["options"]).flat_map(|entry| items(&entry["options"]).chain([entry]));
    let (values, current) = match switch {
        Some(is_on) => (SWITCH.map(String::from).into(), Some(SWITCH[usize::from(is_on)].into())),
        None => (
            entries.filter_map(|entry| string(&entry["value"])).collect(),
            string(&option["currentValue"]),
        ),
    };
    Some(Selector {
        topic: topic.unwrap_or(Topic::Option(id.to_owned())),
        option: Some(ConfigOption {
            id: id.to_owned(),
            name: option["name"].as_str().unwrap_or(id).to_owned(),
            category: string(&option["category"]),
            is_boolean: switch.is_some(),
        }),
        values,
        current,
        is_confirmed: true,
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
        let wishes = settings.wishes(&wanted, Some(Profile::Codex));
        let changes = wishes.iter().filter_map(|wish| settings.change_for(wish));
        changes.map(|c| format!("{}={}", c.option.unwrap(), c.wish.value)).collect()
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
    fn in_a_sandbox_codex_drops_its_own_unless_it_has_to_ask() {
        let settings = Settings { is_sandboxed: true, ..codex("default") };
        assert_eq!(changes(&settings, None, Supervision::Asking), ["mode=read-only"]);
        for supervision in [Supervision::Unattended, Supervision::ReadOnly] {
            assert_eq!(changes(&settings, None, supervision), ["mode=agent-full-access"]);
        }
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
