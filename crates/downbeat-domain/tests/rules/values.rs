//! Ids, limits and the small rules that need no store.

use std::time::Duration;

use downbeat_conformance::terms::{approval, id, ms, question, refusal, workspace};
use downbeat_domain::{
    Action, Agent, Attachment, Cursor, Encoding, ErrorCode, PromptContent, SessionKey, ToolKind,
    TurnId,
};

const MIB: usize = 1 << 20;

#[test]
fn an_id_has_at_most_256_bytes() {
    assert!(TurnId::new("x".repeat(256)).is_ok());
    assert_eq!(refusal(TurnId::new("x".repeat(257))), ErrorCode::InvalidArgument);
}

#[test]
fn a_prompt_has_at_most_16_mib_of_text_and_24_of_attachments() {
    let check = |text: usize, attached: usize| {
        let mut content = PromptContent::new("x".repeat(text));
        let file = |size| Attachment::new("f".into(), "".into(), Encoding::Text, "x".repeat(size));
        content.attachments = vec![file(attached / 2), file(attached - attached / 2)];
        content.check()
    };
    let too_much = |message| Err(ErrorCode::LimitExceeded.because(message));

    assert_eq!(check(16 * MIB, 24 * MIB), Ok(()));
    assert_eq!(refusal(check(0, 0)), ErrorCode::InvalidArgument);
    assert_eq!(
        check(16 * MIB + 1, 0),
        too_much("the prompt is over 16 MiB; name a file in it instead")
    );
    assert_eq!(
        check(1, 24 * MIB + 1),
        too_much("the attachments are over 24 MiB; send fewer or smaller")
    );
}

#[test]
fn a_binary_attachment_counts_by_its_size_and_not_by_its_base64() {
    let file = |data: &str| Attachment::new("f".into(), "".into(), Encoding::Base64, data.into());
    assert_eq!(["", "AA==", "AAA=", "AAAA", "AA"].map(|data| file(data).size()), [0, 1, 2, 3, 1]);

    let mut content = PromptContent::new("look");
    content.attachments.push(file(&"AAAA".repeat(8 * MIB)));
    assert_eq!(content.check(), Ok(()));
    content.attachments.push(file("AA=="));
    assert_eq!(refusal(content.check()), ErrorCode::LimitExceeded);
}

#[test]
fn a_retried_submit_names_the_session_that_its_first_try_made() {
    let made =
        |name: &str, request| SessionKey::made_by(&workspace(), Some(&id(name)), &id(request));
    assert_eq!(made("api", "one"), made("api", "one"));
    assert_ne!(made("api", "one"), made("api", "two"));
    assert_ne!(made("api", "one"), made("web", "one"));
}

#[test]
fn only_a_question_with_no_options_takes_free_text() {
    assert_eq!(question("q").choose("blue").unwrap().data, Some("blue".into()));
    assert_eq!(question("q").choose("allow"), Ok(Action::Approve.into()));
    let always = approval("q", ToolKind::Edit).choose("always").unwrap();
    assert_eq!((always.action, always.data), (Some(Action::Approve), None));
}

#[test]
fn a_fault_of_the_store_is_no_refusal() {
    assert!(ErrorCode::Conflict.because("").is_refusal());
    assert!(!ErrorCode::StoreUnavailable.because("").is_refusal());
}

#[test]
fn time_since_a_later_moment_is_zero() {
    assert_eq!(ms(1500).since(ms(500)), Duration::from_secs(1));
    assert_eq!(ms(500).since(ms(1500)), Duration::ZERO);
    assert_eq!(ms(1500).millis(), 1500);
}

#[test]
fn cursors_and_commands_are_shown_as_they_are_typed() {
    assert_eq!(Cursor(42).to_string(), "42");
    assert_eq!(Agent::from_command(vec!["run".into(), "a b".into()]).name, "run 'a b'");
}
