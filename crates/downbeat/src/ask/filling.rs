//! Filling in a form, one field at a time.

use std::collections::BTreeSet;

use downbeat_domain::form::{Field, FieldKind, Form, Values};
use serde_json::Value;

use crate::follow::value_of;
use crate::terminal::{Editor, Key, Press};

pub struct Filling {
    pub field: Field,
    /// Those after it, the next one last.
    rest: Vec<Field>,
    /// Its number, and that of the last.
    pub place: (usize, usize),
    values: Values,
    pub editor: Editor,
    /// No choice is under the cursor at first, so a second Enter picks none.
    pub cursor: Option<usize>,
    pub ticked: BTreeSet<usize>,
}

impl Filling {
    /// Begins with the first field of `form`, unless it has none.
    pub fn new(form: Form) -> Option<Self> {
        let count = form.fields.len();
        Self::at(form.fields.into_iter().rev().collect(), (1, count), Values::new())
    }

    fn at(mut rest: Vec<Field>, place: (usize, usize), values: Values) -> Option<Self> {
        let field = rest.pop()?;
        let editor = if field.is_secret { Editor::secret() } else { Editor::default() };
        Some(Self { field, rest, place, values, editor, cursor: None, ticked: BTreeSet::new() })
    }

    pub fn takes_text(&self) -> bool {
        self.field.choices.is_empty()
    }

    pub fn takes_several(&self) -> bool {
        self.field.kind == FieldKind::List
    }

    pub fn draft(&self) -> String {
        if self.field.is_secret { String::new() } else { self.editor.text() }
    }

    /// Returns the values once the last field has one, or why a value does not fit.
    pub fn press(&mut self, press: &Press) -> Result<Option<Values>, String> {
        let count = self.field.choices.len();
        match (&press.key, self.cursor) {
            (Key::Enter, _) if self.takes_text() || press.is_alone => return self.next_field(),
            (key, _) if self.takes_text() => self.editor.press(key),
            (Key::Down | Key::Tab, at) => self.cursor = Some(at.map_or(0, |at| (at + 1) % count)),
            (Key::Up | Key::BackTab, at) => {
                self.cursor = Some((at.unwrap_or(0) + count - 1) % count);
            }
            (Key::Char(' '), Some(at)) if self.takes_several() => {
                self.ticked = &self.ticked ^ &BTreeSet::from([at]);
            }
            _ => {}
        }
        Ok(None)
    }

    fn next_field(&mut self) -> Result<Option<Values>, String> {
        let choice = |at: &usize| self.field.choices.get(*at).map(|it| it.value.clone());
        let under_cursor = self.cursor.as_ref().and_then(choice);
        let picked = match self.takes_several() {
            true if self.ticked.is_empty() => under_cursor.map(|it| Value::Array(vec![it])),
            true => Some(self.ticked.iter().filter_map(choice).collect()),
            false => under_cursor,
        };
        let value = match picked {
            Some(picked) => {
                self.field.check(&picked).map(|()| Some(picked)).map_err(|it| it.message)
            }
            None => value_of(&self.field, &self.editor.text()),
        };
        let mut values = self.values.clone();
        values.extend(value?.map(|value| (self.field.name.clone(), value)));
        let place = (self.place.0 + 1, self.place.1);
        // The last field stays as it is, in case the answer is refused.
        match Self::at(std::mem::take(&mut self.rest), place, values.clone()) {
            Some(next) => *self = next,
            None => return Ok(Some(values)),
        }
        Ok(None)
    }
}
