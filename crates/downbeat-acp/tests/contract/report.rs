//! What an agent's output becomes, and how it is taken and acknowledged.

use downbeat_domain::{Context, MessageKind, MessageStatus, Report, ToolKind};
use downbeat_ports::{RuntimeController, RuntimeError, Stop};
use futures_util::future::join_all;
use serde_json::json;

use crate::process::{until, until_it_stops_writing};
use crate::rig::Rig;

tests! {
    BOTH: [
        a_report_is_given_again_until_it_is_acknowledged,
        a_long_stream_arrives_whole_and_in_order,
        a_wait_for_reports_can_be_dropped_and_blocks_no_call,
        callers_that_race_a_release_find_the_runtime_gone_and_never_unavailable,
        each_kind_of_output_is_a_message_of_its_own,
        a_tool_call_reports_its_command_and_each_line_once,
        cost_is_counted_by_turn,
        a_restored_conversations_earlier_cost_is_not_counted_again,
        an_update_of_an_unknown_kind_is_kept_whole,
        late_output_stays_with_its_turn,
        a_late_tool_result_finds_its_turn_during_the_next,
    ],
    IN_PROCESS: [an_agent_is_not_read_while_its_reports_are_not_taken],
}

async fn a_report_is_given_again_until_it_is_acknowledged(rig: &mut Rig) {
    rig.start(&[]).await;
    rig.send("[[say a]] [[wait go]] [[say b]] [[hang]]").await;
    let Rig { runtime, id, .. } = &*rig;
    let first = runtime.reports(id, 0).await.unwrap();
    assert_eq!(first.len(), 1);
    rig.touch("go");
    let second = runtime.reports(id, 1).await.unwrap();
    assert_eq!(runtime.reports(id, 0).await.unwrap(), [&first[..], &second[..]].concat());

    for number in [1, 1, 0] {
        runtime.acknowledge(id, number).await.unwrap();
        assert_eq!(runtime.reports(id, 0).await.unwrap(), second);
    }
    runtime.acknowledge(id, 2).await.unwrap();
    assert_eq!(runtime.reports(id, 0).await.unwrap(), []);
}

async fn a_long_stream_arrives_whole_and_in_order(rig: &mut Rig) {
    rig.start(&[]).await;
    let expected: String = (0..20_000).map(|number| format!("{number} ")).collect();
    assert!(rig.reply_to("[[stream 20000]]").await == expected);
}

async fn a_wait_for_reports_can_be_dropped_and_blocks_no_call(rig: &mut Rig) {
    rig.start(&[]).await;
    tokio::select! {
        biased;
        _ = rig.runtime.reports(&rig.id, 0) => panic!("nothing has happened"),
        environment = rig.runtime.environment(&rig.id) => assert_eq!(environment, Ok(None)),
    }
    assert_eq!(rig.reply_to("[[say  ]][[say \n]][[say é]]").await, " \né");
}

/// A host's follower clears a dead runtime away while its `close` is still catching up.
async fn callers_that_race_a_release_find_the_runtime_gone_and_never_unavailable(rig: &mut Rig) {
    for _ in 0..10 {
        rig.start(&[]).await;
        rig.send("[[say a]] [[hang]]").await;
        let Rig { runtime, id, .. } = &*rig;
        runtime.reports(id, 0).await.unwrap();
        let read = async || loop {
            match runtime.reports(id, 0).await {
                Ok(_) => tokio::task::yield_now().await,
                Err(error) => break error,
            }
        };
        let end = async || {
            runtime.stop(id, Stop::Now).await?;
            runtime.release(id).await
        };
        let (read, ended) =
            tokio::join!(join_all((0..8).map(|_| read())), join_all((0..2).map(|_| end())));
        assert_eq!((read, ended), (vec![RuntimeError::Gone; 8], vec![Ok(()); 2]));
        rig.next_runtime().await;
    }
}

async fn each_kind_of_output_is_a_message_of_its_own(rig: &mut Rig) {
    rig.start(&[]).await;
    let (turn, _) = rig.run("[[think hm]] [[say a]] [[tool t]] [[say b]] [[plan x | y]]").await;
    assert_eq!(rig.seen.text_of(&turn, MessageKind::Thought), "hm");
    let texts = rig.seen.updates(&turn, MessageKind::Text);
    let [a, closed, b] = texts[..] else { panic!("{texts:?}") };
    assert_eq!((&closed.id, closed.status), (&a.id, Some(MessageStatus::Completed)));
    assert_ne!(a.id, b.id, "a tool call divides the text");
    let plan = rig.seen.updates(&turn, MessageKind::Plan)[0].plan.as_ref().unwrap();
    assert_eq!(Vec::from_iter(plan.iter().map(|step| &step.text)), ["x", "y"]);
}

async fn a_tool_call_reports_its_command_and_each_line_once(rig: &mut Rig) {
    rig.start(&[]).await;
    let (turn, _) = rig.run("[[run seq 3; false]]").await;
    let [tool] = rig.seen.tools(&turn)[..] else { panic!("the call is described once") };
    assert_eq!((tool.kind, tool.label()), (Some(ToolKind::Execute), "seq 3; false"));
    assert_eq!(rig.seen.text_of(&turn, MessageKind::ToolCall), "1\n2\n3\n");
    let last = rig.seen.updates(&turn, MessageKind::ToolCall).pop().unwrap();
    assert_eq!(last.status, Some(MessageStatus::Failed));
}

async fn cost_is_counted_by_turn(rig: &mut Rig) {
    rig.start(&[]).await;
    rig.run("[[usage 100 10 0.5]]").await;
    let (turn, _) = rig.run("[[usage 200 20 0.25]]").await;
    let [context, tokens] = rig.seen.usage(&turn)[..] else { panic!() };
    assert_eq!((context.cost, context.context_used), (Some(0.25), Some(220)));
    assert_eq!((tokens.input_tokens, tokens.output_tokens), (Some(200), Some(20)));
}

async fn a_restored_conversations_earlier_cost_is_not_counted_again(rig: &mut Rig) {
    let context = rig.start(&[]).await.context;
    let (turn, _) = rig.run("[[usage 1 1 0.5]]").await;
    let mut launch = rig.launch(&[]);
    launch.context = Context::Resume(context);
    launch.context_cost = rig.seen.usage(&turn)[0].context_cost;
    rig.next_runtime().await;
    rig.try_start(launch).await.unwrap();

    let (turn, _) = rig.run("[[usage 1 1 0.25]]").await;
    let usage = rig.seen.usage(&turn)[0];
    assert_eq!((usage.cost, usage.context_cost), (Some(0.25), Some(0.75)));
}

async fn an_update_of_an_unknown_kind_is_kept_whole(rig: &mut Rig) {
    rig.start(&[]).await;
    let update = json!({ "sessionUpdate": "weather", "sky": { "blue": true } });
    let (turn, _) = rig.run(&format!("[[update {update}]] [[say ok]]")).await;
    let others = rig.seen.all(|r| matches!(r, Report::Other { .. }).then(|| r.clone()));
    assert_eq!(others, [Report::Other { turn: Some(turn), update }]);
}

async fn late_output_stays_with_its_turn(rig: &mut Rig) {
    rig.start(&[]).await;
    let (turn, _) = rig.run("[[say early]] [[end]] [[wait go]] [[say  late]]").await;
    rig.touch("go");
    rig.see_text(&turn, "early late").await;
    assert_eq!(rig.reply_to("[[say next]]").await, "next");
}

async fn a_late_tool_result_finds_its_turn_during_the_next(rig: &mut Rig) {
    rig.start(&[]).await;
    let (first, _) =
        rig.run("[[tool t]] [[end]] [[wait go]] [[tool-end out]] [[touch done]]").await;
    let (second, _) = rig.run("[[touch go]] [[wait done]] [[say ok]]").await;
    assert_eq!(rig.seen.text_of(&first, MessageKind::ToolCall), "out");
    assert!(rig.seen.updates(&second, MessageKind::ToolCall).is_empty());
}

async fn an_agent_is_not_read_while_its_reports_are_not_taken(rig: &mut Rig) {
    rig.start(&[]).await;
    let turn = rig.send("[[flood 1M]] [[touch begun]] [[flood 15M]] [[touch done]]").await;
    until(|| rig.has_file("begun")).await;
    until_it_stops_writing(rig.agent()).await;
    assert!(!rig.has_file("done"));

    rig.end_of(&turn).await;
    assert_eq!(rig.seen.text(&turn).len(), 16 << 20);
}
