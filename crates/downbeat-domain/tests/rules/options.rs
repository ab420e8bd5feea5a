//! Options and slash commands.

use downbeat_conformance::terms::{ended, prompt};
use downbeat_domain::{AgentCommand, ErrorCode, FailureCode, Outcome, PromptContent, Report};

use crate::store::{Store, capable};

#[test]
fn a_command_is_known_by_its_form() {
    let name = |text| PromptContent::new(text).command().map(|it| it.name.to_owned());
    assert_eq!(name(" /model\nsonnet").as_deref(), Some("model"));
    assert_eq!(name("/plugin:do-it").as_deref(), Some("plugin:do-it"));
    for prose in ["/usr/bin/env fails", "/ 2", "/* why? */", "Run /clear", "/"] {
        assert_eq!(name(prose), None, "{prose}");
    }
}

#[test]
fn a_childs_result_waits_for_a_prompt_that_is_no_command() {
    let (store, key) = Store::idle();
    let first = store.send(&key, "Start.");
    store.deliver(&first, capable());
    let child = store.delegate(&first, "Count.");
    store.deliver(&child, capable());
    store.accept(&child, ended(&child, Outcome::Completed));
    store.finish(&first);

    let preamble = |text| {
        let turn = store.send(&key, text);
        let dispatched = store.deliver(&turn, capable());
        store.finish(&turn);
        store.ask(|read| read.preamble(&turn, &dispatched))
    };
    assert_eq!(preamble("/compact"), None);
    assert!(preamble("Go on.").unwrap().starts_with("<child-result>"));
    assert_eq!(preamble("Again."), None);
}

#[test]
fn a_runtime_that_knows_no_options_is_given_none_to_ignore() {
    let (store, key) = Store::idle();
    let mut submission = prompt("Think.");
    submission.options.insert("effort".to_owned(), "high".to_owned());
    let turn = store.submit(&key, submission).unwrap().key();
    store.start_agent(&key, capable());
    let failure = store.ask(|read| read.unsupported_options(&turn)).unwrap();
    assert_eq!(failure.code, FailureCode::Unsupported);
    assert!(!store.ask(|read| read.options_view(&key)).listed);

    store.accept(&turn, Report::Offered(Default::default()));
    assert_eq!(store.ask(|read| read.unsupported_options(&turn)), None);
}

#[test]
fn what_a_session_keeps_of_options_and_commands_is_bounded() {
    let (store, turn) = Store::running();
    let mut submission = prompt("Think.");
    submission.options = (0..65).map(|id| (id.to_string(), String::new())).collect();
    let refusal = store.submit(&turn.session, submission).unwrap_err();
    assert_eq!(refusal.code, ErrorCode::LimitExceeded);

    let mut command = AgentCommand::default();
    command.name = "long".to_owned();
    command.description = "é".repeat(500);
    store.accept(&turn, Report::CommandsListed { commands: vec![command; 1001] });
    let kept = store.ask(|read| read.options_view(&turn.session)).commands;
    assert_eq!((kept.len(), &kept[0].description), (1000, &("é".repeat(80) + "…")));
}
