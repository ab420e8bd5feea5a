//! Models, options and slash commands.

use serde_json::{Value, json};

use crate::harness::{World, each, eventually, items, string};

/// Has the agent list a command as its session opens.
const LISTS_COMMANDS: &str = r#"--on-session '[[update {"sessionUpdate":"available_commands_update","availableCommands":[{"name":"review","description":"Reviews","input":{"hint":"a branch"}}]}]]'"#;

/// A world with the agent `rich`, whose options depend on its model.
pub fn world_with(flags: &str) -> World {
    let world = World::new();
    let line = world.agent_with(&format!("--settings dependent {LISTS_COMMANDS} {flags}"));
    let command = shlex::split(&line).unwrap().remove(1);
    world.set_settings(&format!("agent_tools = false\n[agents.rich]\ncommand = {command:?}"));
    world
}

fn values(options: &Value) -> Vec<String> {
    let value = |it: &Value| format!("{}={}", string(&it["id"]), string(&it["value"]));
    items(&options["options"]).iter().map(value).collect()
}

#[test]
fn an_agents_options_are_listed_with_no_session_and_no_process_left() {
    let world = world_with("");
    let small = world.json("options --agent rich");
    assert_eq!(small["models"], json!(["small", "large"]));
    assert_eq!(small["modes"], json!(["default", "read-only", "plan"]));
    assert_eq!(small["options"][0]["choices"], json!(["low", "medium", "high"]));
    assert_eq!(each(items(&small["commands"]), "name"), ["review"]);
    assert_eq!(values(&small), ["thinking=medium"]);
    let large = world.json("options --agent rich --model large");
    assert_eq!(values(&large), ["thinking=medium", "fast=off"]);
    world.ok("options -a rich").prints("thinking = medium").prints("/review");
    world.ok("options -a shell").says("nothing to choose");

    assert!(world.refused("options -a rich --model huge", 2, "invalid_argument").contains("large"));
    world.refused("options -a nobody", 2, "invalid_argument");
    world.refused("options nothing", 4, "not_found");
    assert_eq!((world.json("ls"), world.events()), (json!([]), vec![]));
    eventually("only the daemon to be left", || world.processes() == [world.daemon()]);
}

#[test]
fn options_are_judged_after_the_model_and_kept_through_every_restart() {
    let world = world_with("");
    let all = "mode=auto model=large thinking=high fast=on";
    let ask = "'[[settings]][[say  ]][[options]]'";
    let flags = "--model large --mode auto --effort high --option fast=on";
    world.ok(&format!("run -s a -a rich {flags} {ask}")).prints(all);
    world.ok("close a");
    world.kill_daemon();
    assert_eq!(values(&world.json("options a")), ["thinking=high", "fast=on"]);
    world.ok(&format!("run -s a {ask}")).prints(all);
    world.ok(&format!("fork a --name b {ask}")).prints(all);
    world.ok("fork a --name c --effort low '[[options]]'").prints("thinking=low fast=on");

    // `effort` and the agent's own id are one option, so the later choice wins.
    world.ok("run -s a --option thinking=low '[[options]]'").prints("thinking=low");
    world.ok("run -s a --effort medium '[[options]]'").prints("thinking=medium");
    assert_eq!(world.json("show a")["options"], json!({ "fast": "on", "thinking": "medium" }));
}

#[test]
fn what_the_agent_changes_by_itself_is_kept() {
    let world = world_with("");
    let changes = "[[wait go]] [[set model large]] [[set thinking low]] [[say done]] [[touch set]]";
    world.ok(&format!(
        "run -d -s a -a rich --model small --effort high '[[touch began]] {changes}'"
    ));
    world.until_touched("began");
    world.kill_daemon();
    world.touch("go");
    world.until_touched("set");
    for _ in 0..2 {
        world
            .ok("run -s a '[[settings]] [[options]]'")
            .prints("model=large")
            .prints("thinking=low");
        world.ok("close a");
    }
}

#[test]
fn a_withdrawn_option_is_not_on_offer_blocks_nothing_and_comes_back() {
    let world = world_with("");
    world.ok("run -s a -a rich --model large --option fast=on hi");
    world.ok("run -s a --model small '[[options]]'").prints("fast=off").says("is left out");
    assert_eq!(values(&world.json("options a")), ["thinking=medium"]);
    world
        .run("run -s a --option fast=on hi")
        .exits(1)
        .says("no option \"fast\" with the model small");
    world.ok("run -s a --option model=large '[[options]]'").prints("fast=on");
}

#[test]
fn a_refused_option_names_the_choices_and_changes_nothing() {
    let world = world_with("");
    world.run("run -s a -a rich --model large --effort huge hi").exits(1).says("low, medium, high");
    world.ok("run -s a '[[settings]] [[options]]'").prints("model=small").prints("thinking=medium");
    assert_eq!(world.json("show a")["options"], json!({}));

    world.run("run -s b --effort low hi").exits(1).says("no option \"effort\"");
    world.run("run -s a --option fast hi").exits(2).says("ID=VALUE");
    world.refused("run -s a --model small --option model=large hi", 2, "invalid_argument");
}

#[test]
fn a_command_goes_alone_and_the_transcript_follows_with_the_next_prompt() {
    let world = World::new();
    world.ok("run -s a '[[say remember me]]'");
    world.ok("handoff a --name b /review");
    world.ok("close b");
    world.kill_daemon();
    world.ok("run -s b next");
    world.ok("run -s b last");
    let has_transcript = |entry| match entry {
        scripted_agent::Entry::Prompt { others, .. } => {
            Some(others.iter().any(|block| string(&block["text"]).contains("remember me")))
        }
        _ => None,
    };
    let told: Vec<_> = world.agent.entries().into_iter().filter_map(has_transcript).collect();
    assert_eq!(told, [false, false, true, false]);
}

#[test]
fn a_model_of_the_agents_own_choice_blocks_nothing_once_it_is_not_on_offer() {
    let world = world_with("");
    let model =
        json!({ "id": "model", "currentValue": "custom", "options": [{ "value": "custom" }] });
    let update = json!({ "sessionUpdate": "config_option_update", "configOptions": [model] });
    world.ok(&format!("run -s a -a rich '[[update {update}]] [[say changed]]'"));
    assert_eq!(world.json("options a")["model"], "custom");
    world.ok("close a");
    world.ok("run -s a '[[settings]]'").prints("model=small").says("no model \"custom\"");
    assert_eq!(world.json("options a")["model"], "small");
    world.run("run -s a --model custom hi").exits(1);
    world.run("fork a --model custom hi").exits(1);
}

#[test]
fn a_fork_lists_its_options_before_its_agent_has_started() {
    let world = world_with("");
    world.ok("run -s a -a rich hi");
    world.ok("fork a --name b --effort low");
    assert_eq!(values(&world.json("options b")), ["thinking=low"]);
    world.ok("run -s b '[[options]]'").prints("thinking=low");
}

#[test]
fn a_conversation_of_only_local_commands_is_not_lost_if_the_agent_never_saved_it() {
    let world = World::new();
    world.ok("run -s local '/status [[say fine]] [[forget]]'");
    world.ok("run -s worked '/review [[say fine]] [[usage 5 5 0]] [[forget]]'");
    world.ok("close local");
    world.ok("close worked");
    world.ok("run -s local hi").says("A fresh agent was started");
    world.run("run -s worked hi").exits(1).says("context_lost");
}
