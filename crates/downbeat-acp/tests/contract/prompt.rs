//! Handing over a prompt, and what its turn ends with.

use downbeat_domain::{Attachment, Encoding, FailureCode, Outcome};
use downbeat_ports::RuntimeController;
use scripted_agent::Entry;
use serde_json::{Value, json};

use crate::rig::{Rig, assert_failure, prompt, refusal, turn};

tests! {
    BOTH: [
        a_prompt_is_accepted_before_its_turn_ends,
        a_repeated_prompt_is_sent_once,
        a_second_prompt_is_refused_while_the_first_runs,
        the_largest_prompt_arrives_whole,
        a_preamble_and_attachments_arrive_as_blocks_of_their_own,
        an_agent_that_takes_only_text_gets_text_and_links,
        only_end_turn_is_completed,
        an_empty_turn_is_marked_and_shows_stderr,
        a_failure_that_codex_signals_beside_end_turn_fails_the_turn,
    ],
}

async fn a_prompt_is_accepted_before_its_turn_ends(rig: &mut Rig) {
    rig.start(&[]).await;
    assert_eq!(rig.runtime.has_prompt(&rig.id, &turn(1)).await, Ok(false));
    let turn = rig.send("[[say a]] [[wait go]] [[say b]]").await;
    assert_eq!(rig.runtime.has_prompt(&rig.id, &turn).await, Ok(true));
    rig.see_text(&turn, "a").await;

    rig.touch("go");
    assert_eq!(rig.end_of(&turn).await.outcome, Outcome::Completed);
    assert_eq!(rig.seen.text(&turn), "ab");
    assert_eq!(rig.runtime.has_prompt(&rig.id, &turn).await, Ok(true));
}

async fn a_repeated_prompt_is_sent_once(rig: &mut Rig) {
    rig.start(&[]).await;
    let text = "[[wait go]] [[say done]]";
    let send = async |rig: &Rig| rig.runtime.prompt(&rig.id, prompt(&turn(9), text)).await.unwrap();
    tokio::join!(send(rig), send(rig));
    rig.touch("go");
    rig.end_of(&turn(9)).await;
    send(rig).await;

    rig.reply_to("next").await;
    assert_eq!(rig.log.prompts(), [text, "next"]);
}

async fn a_second_prompt_is_refused_while_the_first_runs(rig: &mut Rig) {
    rig.start(&[]).await;
    let first = rig.send("[[wait go]]").await;
    let second = rig.runtime.prompt(&rig.id, prompt(&turn(9), "second")).await;
    assert_eq!(refusal(second).code, FailureCode::PromptRefused);
    assert_eq!(rig.runtime.has_prompt(&rig.id, &turn(9)).await, Ok(false));

    rig.touch("go");
    rig.end_of(&first).await;
    assert_eq!(rig.log.prompts(), ["[[wait go]]"]);
}

async fn the_largest_prompt_arrives_whole(rig: &mut Rig) {
    rig.start(&[]).await;
    let text = "a line with \"é\"\n".repeat((16 << 20) / 17);
    assert_eq!(rig.reply_to(&text).await, "ok");
    assert!(rig.log.prompts() == [text]);
}

/// The blocks that the agent gets beside the prompt's text.
async fn other_blocks(rig: &mut Rig, flags: &[&str]) -> Value {
    rig.start(flags).await;
    let file = |path: &str, media_type: &str, encoding, data: &str| {
        Attachment::new(path.into(), media_type.into(), encoding, data.into())
    };
    let mut call = prompt(&turn(1), "look");
    call.preamble = Some("so far".into());
    call.content.attachments = vec![
        file("/é b.txt", "text/plain", Encoding::Text, "words"),
        file("/c.png", "image/png", Encoding::Base64, "AAAA"),
    ];
    rig.runtime.prompt(&rig.id, call).await.unwrap();
    rig.end_of(&turn(1)).await;
    let Some(Entry::Prompt { text, others, .. }) = rig.log.entries().pop() else { panic!() };
    json!({ "last text": text, "others": others })
}

async fn a_preamble_and_attachments_arrive_as_blocks_of_their_own(rig: &mut Rig) {
    let file =
        json!({ "uri": "file:///%C3%A9%20b.txt", "mimeType": "text/plain", "text": "words" });
    let others = json!([
        { "type": "text", "text": "so far" },
        { "type": "resource", "resource": file },
        { "type": "image", "mimeType": "image/png", "data": "AAAA" },
    ]);
    assert_eq!(other_blocks(rig, &[]).await, json!({ "last text": "look", "others": others }));
}

async fn an_agent_that_takes_only_text_gets_text_and_links(rig: &mut Rig) {
    let blocks = other_blocks(rig, &["--text-only"]).await;
    assert_eq!(blocks["last text"], "/é b.txt:\n\nwords");
    assert_eq!(blocks["others"][1]["text"], "look");
    assert_eq!(blocks["others"][2]["type"], "resource_link");
    assert_eq!(blocks["others"][2]["uri"], "file:///c.png");
}

async fn only_end_turn_is_completed(rig: &mut Rig) {
    rig.start(&[]).await;
    for (script, code, mention) in [
        ("[[stop max_tokens]]", FailureCode::AgentStopped, "max_tokens"),
        ("[[stop refusal]]", FailureCode::AgentStopped, "refusal"),
        ("[[stop of_the_future]]", FailureCode::AgentStopped, "of_the_future"),
        ("[[error quota exceeded]]", FailureCode::AgentError, "quota exceeded"),
        ("[[error -32000 key expired]]", FailureCode::AuthRequired, "key expired"),
    ] {
        let (turn, result) = rig.run(&format!("[[say partial]] {script}")).await;
        assert_eq!((result.outcome, &*rig.seen.text(&turn)), (Outcome::Failed, "partial"));
        assert_failure(&result.error.unwrap(), code, &[mention]);
    }
    let (_, result) = rig.run("[[stop cancelled]]").await;
    assert_eq!(result.outcome, Outcome::Canceled);
    assert_eq!(result.stop_reason.as_deref(), Some("cancelled"));
    assert_eq!(rig.reply_to("[[count]]").await, "count=7");
}

async fn an_empty_turn_is_marked_and_shows_stderr(rig: &mut Rig) {
    rig.start(&[]).await;
    rig.reply_to("[[stderr old news]] [[say ok]]").await;
    let error = rig.run("[[stderr the provider said 400]]").await.1.error.unwrap();
    assert_failure(&error, FailureCode::EmptyResponse, &["the provider said 400"]);
    assert!(!error.message.contains("old news"), "{error}");
}

async fn a_failure_that_codex_signals_beside_end_turn_fails_the_turn(rig: &mut Rig) {
    let status = json!({ "codex": { "threadStatus": { "type": "systemError" } } });
    let update = json!({ "sessionUpdate": "session_info_update", "_meta": status });
    rig.start(&["--name", "codex-acp"]).await;
    let (_, result) = rig.run(&format!("[[update {update}]] [[say bad request]]")).await;
    assert_eq!(result.outcome, Outcome::Failed);
    assert_failure(&result.error.unwrap(), FailureCode::AgentError, &["bad request"]);
    assert_eq!(rig.reply_to("again").await, "ok");
}
