//! Agents that write what they should not, or far too much.

use downbeat_domain::FailureCode;

use crate::rig::{Rig, assert_failure};

tests! {
    BOTH: [
        noise_is_kept_as_diagnostics_and_costs_no_update,
        diagnostics_are_bounded,
        a_giant_line_is_reported_whole,
        a_line_that_never_ends_stops_the_agent,
        a_flood_on_stderr_never_blocks_and_leaves_its_end,
        invalid_utf8_stops_neither_pipe,
        stray_messages_are_survived,
    ],
}

async fn noise_is_kept_as_diagnostics_and_costs_no_update(rig: &mut Rig) {
    rig.start(&["--on-start", "[[noise Welcome!]]"]).await;
    assert_eq!(rig.reply_to(r#"[[say a]] [[noise {"level":"info"}]] [[say b]]"#).await, "ab");
    let expected = ["the agent's stdout: Welcome!", r#"the agent's stdout: {"level":"info"}"#];
    assert_eq!(rig.seen.diagnostics(), expected);
}

async fn diagnostics_are_bounded(rig: &mut Rig) {
    rig.start(&[]).await;
    let noise = format!("[[noise {}]]", "é".repeat(2000)).repeat(300);
    assert_eq!(rig.reply_to(&(noise + "[[say ok]]")).await, "ok");
    let diagnostics = rig.seen.diagnostics();
    assert_eq!((diagnostics.len(), diagnostics[99]), (100, "further stray output is left out"));
    assert!(diagnostics.iter().all(|text| text.len() < 1100));

    rig.reply_to("[[noise anew]] [[say ok]]").await;
    assert_eq!(rig.seen.diagnostics()[100], "the agent's stdout: anew");
}

async fn a_giant_line_is_reported_whole(rig: &mut Rig) {
    rig.start(&[]).await;
    assert!(rig.reply_to("[[big 10M]] [[say !]]").await == "x".repeat(10 << 20) + "!");
}

async fn a_line_that_never_ends_stops_the_agent(rig: &mut Rig) {
    rig.start(&["--ignore-eof"]).await;
    let turn = rig.send("[[say kept]] [[endless-line]]").await;
    rig.drain().await;
    assert_failure(&rig.seen.exit().unwrap(), FailureCode::LineTooLong, &["64 MiB"]);
    assert_eq!(rig.seen.text(&turn), "kept");
    rig.assert_all_dead();
}

async fn a_flood_on_stderr_never_blocks_and_leaves_its_end(rig: &mut Rig) {
    rig.start(&[]).await;
    assert_eq!(rig.reply_to("[[stderr-flood 50M]] [[stderr the end]] [[say ok]]").await, "ok");
    let [tail] = rig.seen.diagnostics()[..] else { panic!() };
    assert!(tail.ends_with("xxthe end") && tail.len() < 5000, "{} bytes", tail.len());
}

async fn invalid_utf8_stops_neither_pipe(rig: &mut Rig) {
    rig.start(&[]).await;
    assert_eq!(rig.reply_to("[[invalid-utf8]] [[stderr more]] [[say ok]]").await, "ok");
    let [stdout, stderr] = rig.seen.diagnostics()[..] else { panic!() };
    assert!(stdout.contains("not valid UTF-8: bad \u{FFFD}\u{FFFD} bytes"), "{stdout}");
    assert!(stderr.ends_with("bad \u{FFFD}\u{FFFD} bytes\nmore"), "{stderr}");
}

async fn stray_messages_are_survived(rig: &mut Rig) {
    rig.start(&[]).await;
    let script = [
        r#"{"id":999,"result":{"stopReason":"end_turn"}}"#,
        r#"{"id":"x","method":"fs/write_text_file","params":{"path":"made","content":""}}"#,
        r#"{"method":"session/update"}"#,
        r#"{"method":"session/update","params":7}"#,
        r#"{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call"}}}"#,
        r#"{"method":"session/update","params":{"update":{"sessionUpdate":"plan","entries":1}}}"#,
        r#"{"method":"$/cancel_request","params":{"requestId":5}}"#,
    ];
    let script = script.map(|line| format!("[[noise {line}]]")).concat();
    assert_eq!(rig.reply_to(&(script + "[[say ok]]")).await, "ok");
    assert!(!rig.has_file("made"));
}
