//! The tools with which an agent starts children of its own.

use scripted_agent::Entry;
use serde_json::{Value, json};

use crate::harness::{Ran, World, each, eventually, items};

pub fn call(tool: &str, arguments: Value) -> String {
    format!("[[mcp {tool} {arguments}]]")
}

/// Runs `calls` in the session `lead`, to the end of its turn.
pub fn lead(world: &World, flags: &str, calls: &[String]) -> Ran {
    let prompt = shlex::try_quote(&calls.join("[[say |]]")).unwrap().into_owned();
    world.ok(&format!("run --session lead {flags} {prompt}"))
}

/// What the agent was told before its latest prompt.
fn last_preamble(world: &World) -> String {
    let others = world.agent.entries().into_iter().rev().find_map(|entry| match entry {
        Entry::Prompt { others, .. } => Some(others),
        _ => None,
    });
    each(&others.unwrap(), "text").concat()
}

fn sessions(world: &World) -> Vec<String> {
    each(items(&world.json("ls")), "name")
}

#[test]
fn an_agent_delegates_to_another_and_gets_the_result_once() {
    let world = World::new();
    let task = json!({ "agent": "shell", "name": "sum", "prompt": "expr 40 + 2" });
    let calls = [call("list_agents", json!({})), call("delegate", task)];
    lead(&world, "--approve all", &calls)
        .prints("scripted: the same as you")
        .prints("completed:\n\n42");
    assert_eq!(world.json("show sum")["parent"], world.json("show lead")["id"]);

    world.ok("run --session lead next");
    assert_eq!(last_preamble(&world), "", "the result is not given again");
}

#[test]
fn a_result_that_was_never_fetched_comes_with_the_next_prompt() {
    let world = World::new();
    let task = json!({ "prompt": "[[wait go]] [[say found it]]", "background": true });
    world.detach("lead", &format!("{} [[touch go]]", call("delegate", task)));
    world.ok("wait lead");

    world.ok("run --session lead next");
    assert!(last_preamble(&world).contains("completed:\n\nfound it"));
}

#[test]
fn a_call_that_times_out_loses_no_result_and_its_repeat_starts_no_second_child() {
    let world = World::new();
    let task =
        |seconds| json!({ "prompt": "[[wait go]] [[say late]]", "timeout_seconds": seconds });
    let calls =
        [call("delegate", task(0.01)), "[[touch go]]".into(), call("delegate", task(600.0))];
    lead(&world, "", &calls).prints("is working. Call wait").prints("completed:\n\nlate");
    assert_eq!(sessions(&world).len(), 2);
}

#[test]
fn a_call_outlasts_the_daemon() {
    let world = World::new();
    let task =
        json!({ "prompt": "[[touch began]] [[wait go]] [[say done]]", "timeout_seconds": 600 });
    world.detach("lead", &call("delegate", task));
    world.until_touched("began");
    world.kill_daemon();
    world.touch("go");

    assert!(world.json("wait lead")["text"].as_str().unwrap().ends_with("completed:\n\ndone"));
    assert_eq!((sessions(&world).len(), world.agent.prompts().len()), (2, 2));
}

#[test]
fn an_agent_reads_waits_for_and_cancels_its_children() {
    let world = World::new();
    let start = |name, prompt| {
        call("delegate", json!({ "name": name, "prompt": prompt, "background": true }))
    };
    let calls = [
        start("stuck", "[[touch began]] [[hang]]"),
        start("quick", "[[say fine]]"),
        "[[wait began]]".into(),
        call("read", json!({ "child": "stuck" })),
        call("cancel", json!({ "child": "stuck" })),
        call("wait", json!({ "timeout_seconds": 600 })),
        call("wait", json!({})),
        call("read", json!({ "child": null })),
    ];
    let ran = lead(&world, "", &calls);
    let told: Vec<_> = ran.stdout.split('|').skip(3).collect();
    let expected =
        ["is working", "was canceled", "completed:\n\nfine", "every result", "has ended: canceled"];
    assert_eq!(told.len(), expected.len(), "{told:?}");
    told.iter().zip(expected).for_each(|(told, part)| assert!(told.contains(part), "{told}"));
}

#[test]
fn the_tools_reach_nothing_outside_the_callers_tree() {
    let world = World::new();
    world.detach("other", "[[say secret]] [[ask rm]]");
    let [question] = world.questions();
    let calls = ["read", "wait", "cancel"]
        .map(|tool| ["other", "lead"].map(|child| call(tool, json!({ "child": child }))).concat());
    let ran = lead(&world, "", &calls);
    assert_eq!(ran.stdout.matches("error: not_found: you have no child called").count(), 6);

    let names = world.ok("run [[mcp-tools]]").stdout;
    assert_eq!(
        names.split([' ', ',', '\n']).filter(|name| !name.is_empty()).collect::<Vec<_>>(),
        ["list_agents", "delegate", "consult", "wait", "read", "cancel", "land"]
    );
    assert_eq!(world.questions(), [question]);
}

#[test]
fn a_child_never_has_more_permission_than_its_parent() {
    let world = World::new();
    let widened = json!({ "prompt": "[[ask a]]", "approve": "all" });
    let calls = [call("delegate", widened), call("delegate", json!({ "prompt": "[[ask b]]" }))];
    lead(&world, "--approve none", &calls).prints("unknown field `approve`").prints("b: no");

    let below_consult = call("delegate", json!({ "prompt": "[[ask c]]" }));
    lead(&world, "--approve all", &[call("consult", json!({ "prompt": below_consult }))])
        .prints("c: no");
}

#[test]
fn an_agent_that_may_only_plan_makes_no_worktree() {
    let task = json!({ "prompt": "hi", "worktree": true });
    lead(&World::new(), "--mode plan", &[call("delegate", task)]).prints("make no worktree");
}

#[test]
fn a_childs_question_waits_for_a_person() {
    let world = World::new();
    let task = json!({ "prompt": "[[ask deploy]]", "timeout_seconds": 600 });
    world.detach("lead", &call("delegate", task));
    let [question] = world.questions();
    assert_eq!(each(items(&world.json("pending lead")), "id"), [question.as_str()]);
    world.ok(&format!("answer {question} allow"));
    world.ok("wait lead").prints("deploy: yes");
}

#[test]
fn a_refusal_says_what_to_do_and_stores_nothing() {
    let world = World::with_settings("max_depth = 0");
    let calls = [
        call("delegate", json!({ "agent": "nobody", "prompt": "x" })),
        call("delegate", json!({ "prompt": " " })),
        call("consult", json!({ "prompt": "x" })),
        call("promote", json!({})),
    ];
    let ran =
        lead(&world, "", &calls).prints("choose one of: claude").prints("the prompt is empty");
    ran.prints("limit_exceeded: children can be nested").prints("unknown variant `promote`");
    assert_eq!(sessions(&world), ["lead"]);
}

#[test]
fn a_name_that_is_taken_elsewhere_still_finds_the_child() {
    let world = World::new();
    world.ok("run --session review hello");
    let task = json!({ "name": "review", "prompt": "[[say mine]]", "background": true });
    let wait = json!({ "child": "review", "timeout_seconds": 600 });
    lead(&world, "", &[call("delegate", task), call("wait", wait)]).prints("completed:\n\nmine");
}

#[test]
fn a_setting_turns_the_tools_off_and_closing_ends_their_process() {
    let world = World::new();
    lead(&world, "", &[call("list_agents", json!({}))]);
    world.ok("close lead");
    eventually("only the daemon to be left", || world.processes() == [world.daemon()]);

    world.set_settings("agent_tools = false");
    assert!(!world.run("run --session lead [[mcp-tools]]").stdout.contains("delegate"));
}
