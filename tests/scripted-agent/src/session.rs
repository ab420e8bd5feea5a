//! One conversation, with its settings.

use serde_json::{Value, json};

use crate::options::SettingsStyle;
use crate::peer::Error;

const MODES: [&str; 4] = ["default", "auto", "read-only", "plan"];
const MODELS: [&str; 2] = ["small", "large"];
const EFFORTS: [&str; 3] = ["low", "medium", "high"];
const SWITCH: [&str; 2] = ["off", "on"];

#[derive(Clone)]
pub struct Session {
    pub id: String,
    /// How many prompts are in its context.
    pub prompts: usize,
    pub mode: String,
    pub model: String,
    pub thinking: String,
    /// Only the large model has it.
    pub fast: String,
    pub cost: f64,
    pub mcp_servers: Value,
}

impl Default for Session {
    fn default() -> Self {
        let (id, prompts, cost, mcp_servers) = Default::default();
        Self {
            id,
            prompts,
            mode: MODES[0].into(),
            model: MODELS[0].into(),
            thinking: EFFORTS[1].into(),
            fast: SWITCH[0].into(),
            cost,
            mcp_servers,
        }
    }
}

impl Session {
    pub fn set(&mut self, setting: &str, value: &str) -> Result<(), Error> {
        match setting {
            "mode" if MODES.contains(&value) => self.mode = value.into(),
            "model" if MODELS.contains(&value) => {
                self.model = value.into();
                self.fast = SWITCH[0].into();
            }
            "thinking" if EFFORTS.contains(&value) => self.thinking = value.into(),
            "fast" if SWITCH.contains(&value) && self.model == "large" => self.fast = value.into(),
            _ => return Err(Error::new(Error::NOT_FOUND, format!("no {setting} {value}"))),
        }
        Ok(())
    }

    /// Its settings, as the reply that opens a session gives them.
    pub fn settings(&self, style: SettingsStyle) -> Value {
        let list = |key: &str, values: &[&str]| -> Value {
            values.iter().map(|value| json!({ key: value, "name": value })).collect()
        };
        let option = |id: &str, current: &str, values: &[&str]| {
            json!({
                "id": id, "name": id, "category": id, "type": "select",
                "currentValue": current, "options": list("value", values),
            })
        };
        match style {
            SettingsStyle::None => json!({}),
            SettingsStyle::Methods => json!({
                "modes": { "currentModeId": self.mode, "availableModes": list("id", &MODES) },
                "models": {
                    "currentModelId": self.model,
                    "availableModels": list("modelId", &MODELS),
                },
            }),
            SettingsStyle::Options => {
                let options =
                    [option("mode", &self.mode, &MODES), option("model", &self.model, &MODELS)];
                json!({ "configOptions": options })
            }
            SettingsStyle::Dependent => {
                let is_large = self.model == "large";
                let modes: Vec<_> =
                    MODES.into_iter().filter(|&it| is_large || it != "auto").collect();
                let mut thinking = option("thinking", &self.thinking, &EFFORTS);
                thinking["category"] = "thought_level".into();
                let mut options = vec![
                    option("mode", &self.mode, &modes),
                    option("model", &self.model, &MODELS),
                    thinking,
                ];
                options.extend(is_large.then(|| option("fast", &self.fast, &SWITCH)));
                json!({ "configOptions": options })
            }
        }
    }
}
