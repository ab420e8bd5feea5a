//! Forms: questions whose answer has named, typed fields.
//!
//! An agent gives a form as a JSON Schema of one level, in
//! [`InteractionRequest::schema`](crate::InteractionRequest::schema). [`Form`] reads it, so that
//! every front shows the same fields and refuses the same values.
//!
//! # Invariant: the value of a secret field is never stored
//!
//! A field is secret if it is `writeOnly`, or has the format `password`. The rules refuse an answer
//! that holds its value. The host hands that to the agent's runtime instead, and stores only the
//! [`Withheld`] receipt. No error of this module quotes a secret.
//!
//! # Example
//!
//! ```
//! use downbeat_domain::form::Form;
//! use serde_json::json;
//!
//! # fn main() -> downbeat_domain::Result<()> {
//! let form = Form::read(&json!({
//!     "type": "object",
//!     "properties": { "port": { "type": "integer", "minimum": 1024 } },
//!     "required": ["port"],
//! }));
//! assert_eq!(form.parse([("port", "8080")])?["port"], 8080);
//! assert!(form.parse([("port", "80")]).is_err());
//! # Ok(()) }
//! ```

mod field;
mod format;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::field::{Choice, Field, FieldKind};
use crate::error::refuse;
use crate::{Result, limits};

/// The values of a form, by the names of its fields.
pub type Values = Map<String, Value>;

/// What an answer keeps in place of its secret values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Withheld {
    /// The names of the secret fields that were filled in.
    pub fields: Vec<String>,
    /// What the runtime calls their values. It tells nothing about them.
    pub receipt: String,
}

impl Withheld {
    /// The values of `fields`, which the runtime holds under `receipt`.
    pub fn new(fields: Vec<String>, receipt: String) -> Self {
        Self { fields, receipt }
    }
}

/// The fields that a schema asks for.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Form {
    /// In the schema's order.
    pub fields: Vec<Field>,
}

impl Form {
    /// Reads `schema`. What it does not understand there restricts nothing.
    pub fn read(schema: &Value) -> Self {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let is_required = |name: &str| required.iter().any(|required| required == name);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let field = |(name, property): (&String, _)| Field::read(name, property, is_required(name));
        Self { fields: properties.map(field).collect() }
    }

    /// The values that a person means by the texts of `typed`, each with the name of its field. A
    /// field that takes several choices may be named several times.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if there is no such field, a text does not fit it, or it is named twice.
    pub fn parse<'a>(&self, typed: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Values> {
        let mut values = Values::new();
        for (name, text) in typed {
            match (values.get_mut(name), self.field(name)?.convert(text)) {
                (None, value) => drop(values.insert(name.to_owned(), value)),
                (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                (Some(_), _) => refuse!(InvalidArgument, "the field {name} takes one value"),
            }
        }
        self.check_each(&values)?;
        Ok(values)
    }

    /// `values` without those that are `null`, and with the default of each required field that
    /// has none.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if a value does not fit or a required one is missing, and
    /// `limit_exceeded` if they are too large.
    pub fn complete(&self, mut values: Values) -> Result<Values> {
        values.retain(|_, value| !value.is_null());
        for field in self.fields.iter().filter(|field| field.is_required) {
            if let Some(default) = &field.default {
                values.entry(&field.name).or_insert_with(|| default.clone());
            }
        }
        self.check_each(&values)?;
        self.check_required(|name| values.contains_key(name))?;
        Ok(values)
    }

    /// Takes the values of the secret fields out of `values`, and returns them.
    pub fn take_secrets(&self, values: &mut Values) -> Values {
        let secret = self.fields.iter().filter(|field| field.is_secret);
        secret.filter_map(|field| values.shift_remove_entry(&field.name)).collect()
    }

    /// Refuses values that do not fit, or that must not be stored.
    pub(crate) fn check_storable(&self, values: &Values, withheld: &[String]) -> Result<()> {
        if let Some(field) =
            self.fields.iter().find(|f| f.is_secret && values.contains_key(&f.name))
        {
            refuse!(InvalidArgument, "the field {} is secret, and cannot be stored", field.name);
        }
        self.check_each(values)?;
        self.check_required(|name| values.contains_key(name) || withheld.iter().any(|w| w == name))
    }

    fn field(&self, name: &str) -> Result<&Field> {
        let Some(field) = self.fields.iter().find(|field| field.name == name) else {
            let names: Vec<_> = self.fields.iter().map(|field| field.name.as_str()).collect();
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            refuse!(InvalidArgument, "the form has no field {name:?}; its fields are: {names}");
        };
        Ok(field)
    }

    fn check_each(&self, values: &Values) -> Result<()> {
        let bytes: usize = values.values().map(|value| value.to_string().len()).sum();
        if bytes > limits::FORM_BYTES {
            let limit = limits::FORM_BYTES >> 20;
            refuse!(LimitExceeded, "the answer is over {limit} MiB; name a file in it instead");
        }
        values.iter().try_for_each(|(name, value)| self.field(name)?.check(value))
    }

    fn check_required(&self, is_given: impl Fn(&str) -> bool) -> Result<()> {
        match self.fields.iter().find(|field| field.is_required && !is_given(&field.name)) {
            Some(field) => refuse!(InvalidArgument, "the field {} is required", field.name),
            None => Ok(()),
        }
    }
}
