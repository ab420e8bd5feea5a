//! The record stays true, whatever an agent does with ids, retries and counts.

use downbeat_domain::{
    Action, FailureCode, MessageKind, MessageStatus, Role, Timestamp, UsageLimit,
};
use serde_json::{Value, json};

use crate::process::until;
use crate::rig::Rig;

tests! {
    IN_PROCESS: [
        calls_that_share_an_id_stay_apart,
        an_unannounced_call_is_not_taken_for_an_earlier_one,
        a_question_is_about_its_own_call_whatever_its_id,
        a_request_is_answered_however_deep_or_unreadable,
        a_subagents_task_and_answer_are_in_both_transcripts,
        geminis_cached_tokens_count_once_and_its_retracted_text_is_failed,
        a_usage_limit_is_told_once,
        a_usage_limit_is_known_by_its_shape_from_any_agent,
        a_usage_limit_has_the_reset_time_that_came_with_it_or_before_it,
    ],
}

fn update(kind: &str, mut update: Value) -> String {
    update["sessionUpdate"] = kind.into();
    format!("[[update {update} ]]")
}

fn call(command: &str) -> Value {
    let input = json!({ "command": command });
    json!({ "toolCallId": "0", "kind": "execute", "status": "in_progress", "rawInput": input })
}

fn with_output(mut call: Value, output: &str) -> String {
    call["status"] = "completed".into();
    call["rawOutput"] = output.into();
    update("tool_call_update", call)
}

fn question(call: &str) -> String {
    let options = r#"[{"optionId":"yes","kind":"allow_once"}]"#;
    let params = format!(r#"{{"toolCall":{call},"options":{options}}}"#);
    format!(r#"[[noise {{"id":"q","method":"session/request_permission","params":{params}}}]]"#)
}

async fn calls_that_share_an_id_stay_apart(rig: &mut Rig) {
    rig.start(&[]).await;
    let script = [
        update("tool_call", call("first")),
        update("tool_call", call("first")),
        update("tool_call", call("second")),
        with_output(call("first"), "1"),
        with_output(json!({ "toolCallId": "0" }), "2"),
        update("tool_call", json!({ "title": "no id", "status": "completed", "rawOutput": "3" })),
    ];
    let (turn, _) = rig.run(&script.concat()).await;
    assert_eq!(rig.seen.calls(&turn), ["first: 1", "second: 2", "no id: 3"]);
    assert!(rig.seen.notices(&turn)[0].contains("one id"));
}

async fn an_unannounced_call_is_not_taken_for_an_earlier_one(rig: &mut Rig) {
    rig.start(&[]).await;
    let script = [with_output(call("a"), "1"), with_output(call("b"), "2")].concat();
    let (first, _) = rig.run(&script).await;
    let (second, _) = rig.run(&with_output(json!({ "toolCallId": "0" }), "3")).await;
    assert_eq!(rig.seen.calls(&first), ["a: 1", "b: 2"]);
    assert_eq!(rig.seen.calls(&second), ["tool: 3"]);
}

async fn a_question_is_about_its_own_call_whatever_its_id(rig: &mut Rig) {
    rig.start(&[]).await;
    let mut nameless = call("rm c");
    nameless["toolCallId"] = Value::Null;
    let script = [
        update("tool_call", call("ls")),
        question(&call("rm b").to_string()),
        question(&nameless.to_string()),
    ];
    let turn = rig.send(&(script.concat() + "[[hang]]")).await;
    assert_eq!(rig.question(0).await.title, "rm b");
    assert_eq!(rig.question(1).await.title, "rm c");
    assert_eq!(rig.seen.calls(&turn), ["ls: ", "rm b: ", "rm c: "]);
}

async fn a_request_is_answered_however_deep_or_unreadable(rig: &mut Rig) {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(500), "}".repeat(500));
    let deep = question(&format!(r#"{{"toolCallId":"0","title":"deep","rawInput":{deep}}}"#));
    let huge = question(r#"{"toolCallId":"1","rawInput":1e999}"#);
    // `tee` keeps what the agent is sent.
    let mut launch = rig.launch(&[]);
    let shell = ["/bin/sh", "-c", r#"tee sent | "$@""#, "sh"].map(String::from);
    launch.agent.command.splice(..0, shell);
    rig.try_start(launch).await.unwrap();

    let turn = rig.send(&format!("{deep} {huge} [[hang]]")).await;
    let asked = rig.question(0).await;
    assert_eq!(asked.title, "deep");
    rig.answer(&turn, &asked, Action::Approve).await;
    let sent = || std::fs::read_to_string(rig.folder.join("sent")).unwrap();
    until(|| sent().contains(r#""selected""#) && sent().contains("-32600")).await;
}

async fn a_subagents_task_and_answer_are_in_both_transcripts(rig: &mut Rig) {
    let own = rig.start(&[]).await.context;
    let message = |from: &str, to: &str, text: &str| {
        let content = json!([{ "type": "text", "text": text }]);
        let message = json!({ "messageId": text, "senderSessionId": from, "recipientSessionId": to, "content": content });
        update("session_message", message)
    };
    let task = message(&own, "scout", "look");
    let answer = message("scout", &own, "found");
    let (turn, _) = rig.run(&format!("[[subagent scout {task} {answer} ]] {task} {answer}")).await;

    assert_eq!(rig.seen.calls(&turn), ["To sub-agent scout: look", "From sub-agent scout: found"]);
    let texts = rig.seen.updates(&rig.seen.children()[0].child, MessageKind::Text);
    let texts = Vec::from_iter(texts.iter().map(|text| (text.role, text.text.as_str())));
    assert_eq!(texts, [(Role::User, "look"), (Role::Assistant, "found")]);
}

async fn geminis_cached_tokens_count_once_and_its_retracted_text_is_failed(rig: &mut Rig) {
    rig.start(&["--name", "gemini-cli"]).await;
    let chunk =
        |kind, text, meta| update(kind, json!({ "content": { "text": text }, "_meta": meta }));
    let script = [
        r#"[[tokens {"inputTokens":100,"cachedReadTokens":60}]] [[say bro]]"#.to_owned(),
        chunk("agent_thought_chunk", "_[Retrying]_", json!({ "retry": true })),
        chunk("agent_message_chunk", "whole", json!({ "retry": true, "reset": true })),
    ];
    let (turn, _) = rig.run(&script.concat()).await;

    let [broken, closed, whole] = rig.seen.updates(&turn, MessageKind::Text)[..] else { panic!() };
    assert_eq!((&closed.id, closed.status), (&broken.id, Some(MessageStatus::Failed)));
    assert!(whole.id != broken.id && whole.text == "whole");
    assert_eq!(rig.seen.notices(&turn), ["[Retrying]"]);
    assert_eq!(rig.seen.usage(&turn)[0].input_tokens, Some(100));
}

async fn a_usage_limit_is_told_once(rig: &mut Rig) {
    rig.start(&["--name", "claude-agent-acp"]).await;
    let limit = |status| json!({ "status": status, "rateLimitType": "five_hour" });
    let event = |status| {
        format!(
            "[[claude {}]]",
            json!({ "type": "rate_limit_event", "rate_limit_info": limit(status) })
        )
    };
    let repeat =
        update("usage_update", json!({ "_meta": { "_claude/rateLimit": limit("rejected") } }));
    let script = [event("allowed"), event("allowed_warning"), event("rejected"), repeat];
    let (turn, _) = rig.run(&script.concat()).await;
    assert_eq!(
        rig.seen.notices(&turn),
        [
            "The usage limit (five hour) is nearly reached.",
            "The usage limit (five hour) is reached."
        ]
    );
}

/// The usage limit of a turn that fails with the JSON-RPC `error`, after it has followed `script`.
async fn limit_of(rig: &mut Rig, script: &str, error: Value) -> Option<UsageLimit> {
    let (_, end) = rig.run(&format!("{script} [[error-json {error} ]]")).await;
    let failure = end.error.unwrap();
    assert_eq!(failure.code, FailureCode::AgentError, "{failure}");
    failure.usage_limit
}

async fn a_usage_limit_is_known_by_its_shape_from_any_agent(rig: &mut Rig) {
    rig.start(&[]).await;
    let with = |data| json!({ "code": -32603, "message": "Internal error", "data": data });
    let gave_up = json!({ "responseTooManyFailedAttempts": { "httpStatusCode": 429 } });
    for error in [
        json!({ "code": 429, "message": "No." }),
        json!({ "code": -32000, "message": "You've hit your limit" }),
        with(json!({ "errorKind": "rate_limit" })),
        with(json!({ "codexErrorInfo": "usageLimitExceeded" })),
        with(json!({ "codexErrorInfo": gave_up })),
        with(json!({ "details": "Too Many Requests" })),
    ] {
        assert_eq!(limit_of(rig, "", error.clone()).await, Some(UsageLimit::default()), "{error}");
    }
    for error in [
        with(json!({ "errorKind": "overloaded" })),
        with(json!({ "codexErrorInfo": "contextWindowExceeded" })),
        with(json!({ "details": "Disk quota exceeded at line 429" })),
    ] {
        let chatter = "[[say I will add a rate limit]]";
        assert_eq!(limit_of(rig, chatter, error.clone()).await, None, "{error}");
    }
}

async fn a_usage_limit_has_the_reset_time_that_came_with_it_or_before_it(rig: &mut Rig) {
    rig.start(&[]).await;
    let reset = Timestamp::from_millis(4_000_000_000_000);
    let announce = |status, at| {
        let limit = json!({ "status": status, "resetsAt": at });
        update("usage_update", json!({ "_meta": { "_claude/rateLimit": limit } }))
    };
    let bare = json!({ "code": 429, "message": "No." });
    let in_words = json!({ "code": 429, "message": format!("Try again at {reset}.") });
    let in_data = json!({ "code": 429, "message": "No.", "data": { "resets_at": reset } });
    for (script, error, expected) in [
        (String::new(), in_words, Some(reset)),
        (String::new(), in_data, Some(reset)),
        (announce("rejected", reset.millis()), bare.clone(), Some(reset)),
        (announce("rejected", reset.millis() / 1000), bare.clone(), Some(reset)),
        // The agent need not repeat itself in the next turn.
        (String::new(), bare.clone(), Some(reset)),
        (announce("allowed", reset.millis()), bare, None),
    ] {
        assert_eq!(limit_of(rig, &script, error).await.unwrap().resets_at, expected, "{script}");
    }
}
