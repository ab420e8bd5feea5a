//! Filling in a form at the terminal, one field to a line.

use downbeat_api::AnswerRequest;
use downbeat_domain::form::{Field, FieldKind, Form, Values};
use serde_json::Value;

use crate::display::{self, form};
use crate::terminal::{Keyboard, Screen, paint};

const DECLINE: &str = "/decline";

pub struct Filling {
    form: Form,
    /// The field that is being typed.
    at: usize,
    values: Values,
}

impl Filling {
    /// Asks for the first field of `form`, unless it has none.
    pub fn start(form: Form, keyboard: &mut Keyboard, screen: &mut Screen) -> Option<Self> {
        if form.fields.is_empty() {
            return None;
        }
        let help = format!("Type each value or its number, then Enter. {DECLINE} declines.");
        screen.note(&format!("  {}", paint::dim(help)));
        let mut filling = Self { form, at: 0, values: Values::new() };
        filling.restart(keyboard, screen);
        Some(filling)
    }

    /// Asks for the first field again.
    pub fn restart(&mut self, keyboard: &mut Keyboard, screen: &mut Screen) {
        self.at = 0;
        self.values.clear();
        self.ask(keyboard, screen);
    }

    /// Takes the line that was typed, and asks for the next. Returns the answer once it is whole.
    pub fn take(
        &mut self,
        line: &str,
        keyboard: &mut Keyboard,
        screen: &mut Screen,
    ) -> Option<AnswerRequest> {
        if line.trim() == DECLINE {
            return Some(AnswerRequest::choosing("deny"));
        }
        let field = self.form.fields.get(self.at)?;
        match value_of(field, line) {
            Ok(value) => self.values.extend(value.map(|value| (field.name.clone(), value))),
            Err(problem) => {
                screen.note(&format!("  {}", display::notice(&problem)));
                return None;
            }
        }
        self.at += 1;
        if self.at == self.form.fields.len() {
            return Some(AnswerRequest::filling(std::mem::take(&mut self.values)));
        }
        self.ask(keyboard, screen);
        None
    }

    fn ask(&self, keyboard: &mut Keyboard, screen: &mut Screen) {
        if let Some(field) = self.form.fields.get(self.at) {
            // First, so that a secret is hidden from the moment that it is asked for.
            keyboard.edit_lines(!field.is_secret);
            screen.note(&form::prompt(field));
        }
    }
}

/// What `line` means in `field`. An empty one takes the default, or leaves the field out.
pub fn value_of(field: &Field, line: &str) -> Result<Option<Value>, String> {
    if line.trim().is_empty() {
        return match &field.default {
            None if field.is_required => Err("this field is required".to_owned()),
            default => Ok(default.clone()),
        };
    }
    let value = match by_number(field, line) {
        Some(picked) => field.check(&picked).map(|()| picked),
        None => field.parse(line),
    };
    value.map(Some).map_err(|error| error.message)
}

/// The choices that `line` gives the numbers of, if it is nothing but such numbers.
fn by_number(field: &Field, line: &str) -> Option<Value> {
    let choice = |number: &str| {
        let index = number.parse::<usize>().ok()?.checked_sub(1)?;
        Some(field.choices.get(index)?.value.clone())
    };
    match field.kind {
        FieldKind::List => line.split([',', ' ']).filter(|it| !it.is_empty()).map(choice).collect(),
        _ => choice(line.trim()),
    }
}
