//! What a form takes, and what of it may be stored.

use downbeat_conformance::terms::{asked, question, refusal};
use downbeat_domain::form::{Form, Withheld};
use downbeat_domain::{Action, Answer, ErrorCode};
use serde_json::{Value, json};

use crate::store::Store;

fn parse(field: &Value, text: &str) -> Result<Value, String> {
    let form = Form::read(&json!({ "properties": { "it": field } }));
    form.parse([("it", text)]).map(|values| values["it"].clone()).map_err(|error| error.message)
}

#[test]
fn a_text_means_what_its_field_takes() {
    let named = json!({ "type": "string", "enum": ["s", "l"], "enumNames": ["Small", "Large"] });
    let several = json!({ "type": "array", "items": { "enum": ["a, b", "a", "b"] } });
    for (field, text, value) in [
        (json!({ "type": "string" }), " 12 ", json!(" 12 ")),
        (json!({ "type": "number" }), " 1.5", json!(1.5)),
        (json!({ "type": "boolean" }), "No", json!(false)),
        (named, "large", json!("l")),
        (several.clone(), "a, b", json!(["a, b"])),
        (several, "b,a", json!(["b", "a"])),
        (json!({ "type": "string", "maxLength": 2, "pattern": "^..$" }), "éé", json!("éé")),
        (
            json!({ "type": "string", "pattern": "^(?=x)" }),
            "left to the agent",
            json!("left to the agent"),
        ),
        (json!({ "type": "string", "format": "date" }), "2030-02-28", json!("2030-02-28")),
        (json!("no schema at all"), "text", json!("text")),
    ] {
        assert_eq!(parse(&field, text), Ok(value), "{field}");
    }
}

#[test]
fn a_misfit_is_told_what_would_fit() {
    for (field, text, wanted) in [
        (json!({ "type": "integer" }), "1.5", "a whole number"),
        (json!({ "type": "number" }), "NaN", "a number"),
        (json!({ "type": "number", "maximum": 9 }), "10", "at most 9"),
        (json!({ "type": "boolean" }), "maybe", "true or false"),
        (json!({ "type": "string", "minLength": 3 }), "ab", "at least 3 characters"),
        (json!({ "type": "string", "pattern": r"^\d+$" }), "12a", r"text that matches ^\d+$"),
        (json!({ "type": "string", "format": "email" }), "nobody", "an email address"),
        (json!({ "type": "string", "format": "date" }), "2030-02-30", "a date"),
        (json!({ "type": "array", "items": { "enum": ["a"] } }), "a,z", "any of: a"),
        (json!({ "type": "array", "minItems": 1 }), "", "at least 1 choices"),
    ] {
        let message = parse(&field, text).unwrap_err();
        assert!(message.contains(&format!("takes {wanted}")), "{message}");
    }
    let secret = json!({ "type": "string", "format": "password", "maxLength": 3 });
    assert_eq!(parse(&secret, "hunter2").unwrap_err(), "the field it takes at most 3 characters");
}

#[test]
fn the_rules_store_a_receipt_for_a_secret_and_never_its_value() {
    let (store, turn) = Store::running();
    let mut form = question("login");
    let properties = json!({ "token": { "type": "string", "writeOnly": true } });
    form.schema = Some(json!({ "properties": properties, "required": ["token"] }));
    store.accept(&turn, asked(&turn, form.clone()));

    let in_the_clear = form.choose("hunter2").unwrap();
    let denial = Answer::from(Action::Deny).with_data(json!({ "token": "hunter2" }));
    for answer in [in_the_clear, denial, Action::Approve.into()] {
        assert_eq!(refusal(store.answer(&turn, "login", answer, None)), ErrorCode::InvalidArgument);
    }
    let mut answer = Answer::from(Action::Approve);
    answer.withheld = Some(Withheld::new(vec!["token".into()], "receipt".into()).into());
    assert!(store.answer(&turn, "login", answer, None).unwrap().operation.is_some());
}
