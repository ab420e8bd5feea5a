//! The fields of a form, and the values that it was given.

use downbeat_domain::Answer;
use downbeat_domain::form::{Choice, Field, FieldKind, Form};
use serde_json::Value;

use super::{join_with_dots, quoted};
use crate::terminal::{clean, paint};

/// Every field of `form`, under the name that `--field` takes.
pub fn fields(form: &Form) -> Vec<String> {
    let lines = |field: &Field| {
        let choices = field.choices.iter().map(|choice| {
            let text = choice.text();
            let title = if choice.title == text { "" } else { &choice.title };
            format!(
                "  - {}",
                described(&clean::exact(&text), [title, description(&choice.description)])
            )
        });
        let name = paint::bold(clean::exact(&field.name));
        let about = [description(&field.title), description(&field.description)];
        let heading = format!("{} {}", described(&name, about), traits(field));
        [heading].into_iter().chain(choices).collect::<Vec<_>>()
    };
    form.fields.iter().flat_map(lines).collect()
}

/// One field with its choices numbered, for a person who is about to type its value.
pub fn prompt(field: &Field) -> String {
    let choices = (1..).zip(&field.choices).map(|(number, one)| {
        format!("\n    {} {}", paint::bold(format!("{number})")), choice(one))
    });
    format!("  {}{}", heading(field), choices.collect::<String>())
}

/// What `field` is called, what it is for and what it takes.
pub fn heading(field: &Field) -> String {
    let title = paint::bold(clean::exact(field.title.as_ref().unwrap_or(&field.name)));
    format!("{} {}", described(&title, [description(&field.description)]), traits(field))
}

pub fn choice(choice: &Choice) -> String {
    described(&clean::exact(&choice.title), [description(&choice.description)])
}

/// The flags of `answer` that fill in `form`: those that it needs, or else its first.
pub fn flags(form: &Form) -> String {
    let mut shown: Vec<_> = form.fields.iter().filter(|field| field.is_required).collect();
    if shown.is_empty() {
        shown.extend(form.fields.first());
    }
    let flags = shown.iter().map(|field| format!("--field {}=VALUE", quoted(&field.name)));
    if shown.is_empty() { "allow".to_owned() } else { flags.collect::<Vec<_>>().join(" ") }
}

/// The values in `answer`, on one line.
pub fn values(answer: &Answer) -> String {
    let given = answer.data.iter().filter_map(Value::as_object).flatten();
    let given = given.map(|(name, value)| format!("{name}={}", plain(value)));
    let secret = answer.withheld.iter().flat_map(|withheld| &withheld.fields);
    let all: Vec<_> = given.chain(secret.map(|name| format!("{name}=(secret)"))).collect();
    clean::line(&all.join(", "))
}

fn traits(field: &Field) -> String {
    let kind = match field.kind {
        FieldKind::List => "any number of choices",
        _ if !field.choices.is_empty() => "one choice",
        FieldKind::Number => "a number",
        FieldKind::Integer => "a whole number",
        FieldKind::Boolean => "yes or no",
        _ => "text",
    };
    let default = field.default.as_ref().filter(|_| !field.is_secret);
    let traits = join_with_dots([
        kind.to_owned(),
        if field.is_secret { "secret" } else { "" }.to_owned(),
        if field.is_required { "required" } else { "optional" }.to_owned(),
        default.map(|it| format!("default {}", clean::line(&plain(it)))).unwrap_or_default(),
    ]);
    paint::dim(format!("({traits})"))
}

/// `painted`, followed by those of the agent's `texts` that say anything.
fn described<const N: usize>(painted: &str, texts: [&str; N]) -> String {
    let texts = texts.into_iter().filter(|text| !text.is_empty()).map(clean::exact);
    [painted.to_owned()].into_iter().chain(texts).collect::<Vec<_>>().join(": ")
}

fn description(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
