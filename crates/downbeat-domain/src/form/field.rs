//! One field of a form: what it takes, and what a typed text means in it.

use serde_json::{Number, Value};

use super::format;
use crate::Result;
use crate::error::refuse;

/// The type of a field's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldKind {
    /// A string.
    Text,
    /// Any number.
    Number,
    /// A whole number.
    Integer,
    /// Yes or no.
    Boolean,
    /// An array of several choices.
    List,
}

/// One value that a field offers.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// What the agent is sent.
    pub value: Value,
    /// What a person is shown.
    pub title: String,
    /// What picking it means.
    pub description: Option<String>,
}

/// One field of a [`Form`](super::Form).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its key in an answer.
    pub name: String,
    /// Its label.
    pub title: Option<String>,
    /// More about it.
    pub description: Option<String>,
    /// The type of its value.
    pub kind: FieldKind,
    /// The values on offer. With none, any of its type will do.
    pub choices: Vec<Choice>,
    /// The value that the agent suggests.
    pub default: Option<Value>,
    /// Whether an answer must have it.
    pub is_required: bool,
    /// Whether its value must never be shown or stored.
    pub is_secret: bool,
    /// Its part of the schema, which has its bounds.
    schema: Value,
}

impl Choice {
    /// Its value, as a person would type it.
    pub fn text(&self) -> String {
        as_text(&self.value)
    }

    fn all_in(schema: &Value) -> Vec<Self> {
        let items = |name: &str| schema[name].as_array().into_iter().flatten();
        let titled = items("oneOf").chain(items("anyOf")).filter_map(|choice| {
            Some(Self::new(choice.get("const")?, &choice["title"], &choice["description"]))
        });
        let plain = items("enum").enumerate();
        let plain =
            plain.map(|(at, value)| Self::new(value, &schema["enumNames"][at], &Value::Null));
        titled.chain(plain).collect()
    }

    fn new(value: &Value, title: &Value, description: &Value) -> Self {
        let title = string(title).unwrap_or_else(|| as_text(value));
        Self { value: value.clone(), title, description: string(description) }
    }
}

impl Field {
    pub(super) fn read(name: &str, schema: &Value, is_required: bool) -> Self {
        let kind = match schema["type"].as_str() {
            Some("number") => FieldKind::Number,
            Some("integer") => FieldKind::Integer,
            Some("boolean") => FieldKind::Boolean,
            Some("array") => FieldKind::List,
            _ => FieldKind::Text,
        };
        Self {
            name: name.to_owned(),
            title: string(&schema["title"]),
            description: string(&schema["description"]),
            kind,
            choices: Choice::all_in(if kind == FieldKind::List {
                &schema["items"]
            } else {
                schema
            }),
            default: schema.get("default").filter(|default| !default.is_null()).cloned(),
            is_required,
            is_secret: schema["writeOnly"] == true || schema["format"] == "password",
            schema: schema.clone(),
        }
    }

    /// The value that a person means by `text`. A choice may be given by its title, and several
    /// may be given with commas between them.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if it does not fit.
    pub fn parse(&self, text: &str) -> Result<Value> {
        let value = self.convert(text);
        self.check(&value).map(|()| value)
    }

    /// Refuses a value that does not fit, and says what would.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if it does not fit.
    pub fn check(&self, value: &Value) -> Result<()> {
        let Some(wanted) = self.unmet_need(value) else { return Ok(()) };
        let name = &self.name;
        if self.is_secret {
            refuse!(InvalidArgument, "the field {name} takes {wanted}");
        }
        let mut given = value.to_string();
        let more = if crate::text::cut(&mut given, 100) { "…" } else { "" };
        refuse!(
            InvalidArgument,
            "{given}{more} does not fit the field {name}, which takes {wanted}"
        )
    }

    /// The value that `text` spells. If it spells none, it stays text, for `check` to refuse.
    pub(super) fn convert(&self, text: &str) -> Value {
        let word = text.trim();
        let converted = match self.kind {
            FieldKind::List if word.is_empty() => Some(Value::Array(Vec::new())),
            FieldKind::List => Some(match self.choice(word) {
                Some(whole) => Value::Array(vec![whole]),
                None => {
                    let item = |part: &str| self.choice(part).unwrap_or_else(|| part.into());
                    word.split(',').map(str::trim).map(item).collect()
                }
            }),
            _ if !self.choices.is_empty() => self.choice(word),
            FieldKind::Text => None,
            FieldKind::Number | FieldKind::Integer => word.parse::<Number>().ok().map(Value::from),
            FieldKind::Boolean => match word.to_lowercase().as_str() {
                "true" | "yes" | "y" => Some(true.into()),
                "false" | "no" | "n" => Some(false.into()),
                _ => None,
            },
        };
        converted.unwrap_or_else(|| text.into())
    }

    /// The choice whose value is `text`, or else the only one whose value or title is that in any
    /// case.
    fn choice(&self, text: &str) -> Option<Value> {
        let exact = self.choices.iter().find(|choice| choice.text() == text);
        let lower = text.to_lowercase();
        let mut alike = self.choices.iter().filter(|choice| {
            choice.text().trim().to_lowercase() == lower || choice.title.to_lowercase() == lower
        });
        let only = alike.next().filter(|_| alike.next().is_none());
        exact.or(only).map(|choice| choice.value.clone())
    }

    /// What the field takes, unless `value` is that.
    fn unmet_need(&self, value: &Value) -> Option<String> {
        let is_offered = |value: &Value| self.choices.iter().any(|choice| &choice.value == value);
        let offered = || Vec::from_iter(self.choices.iter().map(Choice::text)).join(", ");
        match (self.kind, value) {
            (FieldKind::List, Value::Array(items)) => {
                if !self.choices.is_empty() && !items.iter().all(is_offered) {
                    return Some(format!("any of: {}", offered()));
                }
                if items.iter().any(|item| item.is_array() || item.is_object() || item.is_null()) {
                    return Some("a list of plain values".to_owned());
                }
                self.unmet_bound(items.len() as f64, "minItems", "maxItems", " choices")
            }
            (FieldKind::List, _) => Some("a list".to_owned()),
            _ if !self.choices.is_empty() => {
                (!is_offered(value)).then(|| format!("one of: {}", offered()))
            }
            (FieldKind::Text, Value::String(text)) => self
                .unmet_bound(text.chars().count() as f64, "minLength", "maxLength", " characters")
                .or_else(|| format::unmet(&self.schema, text)),
            (FieldKind::Text, _) => Some("text".to_owned()),
            (FieldKind::Integer, _) if value.as_f64().is_none_or(|it| it.fract() != 0.0) => {
                Some("a whole number".to_owned())
            }
            (FieldKind::Number | FieldKind::Integer, _) => match value.as_f64() {
                Some(number) => self.unmet_bound(number, "minimum", "maximum", ""),
                None => Some("a number".to_owned()),
            },
            (FieldKind::Boolean, _) => (!value.is_boolean()).then(|| "true or false".to_owned()),
        }
    }

    /// The bound that `size` breaks, of the two that the schema has as `least` and `most`.
    fn unmet_bound(&self, size: f64, least: &str, most: &str, unit: &str) -> Option<String> {
        let least = self.schema[least].as_f64().filter(|&least| size < least);
        let most = self.schema[most].as_f64().filter(|&most| size > most);
        let too_small = least.map(|least| format!("at least {least}{unit}"));
        too_small.or(most.map(|most| format!("at most {most}{unit}")))
    }
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn as_text(value: &Value) -> String {
    string(value).unwrap_or_else(|| value.to_string())
}
