//! Options, slash commands and logins.

use serde_json::{Value, json};

use super::User;
use crate::harness::{Ran, Running, each, items, string};

for_each_agent![
    lists_what_it_offers_and_keeps_a_choice_in_a_new_process,
    runs_a_command_that_has_a_transcript_waiting,
    lists_its_ways_to_log_in,
];

impl User {
    /// Starts `downbeat` with `line`, where it finds the real agents.
    fn start_line(&self, line: &str) -> Running {
        let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/real-agents/bin");
        let mut command = self.world.command(&line.replace("AGENT", self.agent));
        command.env("PATH", format!("{stand_ins}:{}", std::env::var("PATH").unwrap()));
        command.env("REAL_AGENTS_SCRATCH", self.world.home.with_file_name("agents"));
        self.world.launch(command, b"")
    }

    #[track_caller]
    fn ok_line(&self, line: &str) -> Ran {
        self.start_line(line).finish().exits(0)
    }

    /// The path and the body of the latest request that gave the model `directive` to follow.
    fn model_request(&self, directive: &str) -> (String, Value) {
        let home = std::fs::read_dir(self.world.home.with_file_name("agents")).unwrap().next();
        let log = std::fs::read_to_string(home.unwrap().unwrap().path().join("model.log")).unwrap();
        // A request with no tools asks for a title, and only quotes the directive.
        let fits = |line: &&str| line.contains(directive) && line.contains(r#""tools":[{"#);
        let (path, body) = log.lines().rfind(fits).unwrap().split_once(' ').unwrap();
        (path.to_owned(), serde_json::from_str(body).unwrap())
    }
}

fn lists_what_it_offers_and_keeps_a_choice_in_a_new_process(user: &User) {
    let (model, sent_as, effort_at, command) = match user.agent {
        "claude" => ("sonnet", "sonnet", Some("/output_config/effort"), "compact"),
        "codex" => ("gpt-5.6-sol", "gpt-5.6-sol", Some("/reasoning/effort"), "status"),
        "gemini" => ("gemini-3-flash-preview", "flash", None, "about"),
        _ => ("scripted/large", "large", Some("/reasoning_effort"), "review"),
    };
    let offer = user.ok_line(&format!("--json options --agent AGENT --model {model}")).json();
    assert!(items(&offer["models"]).contains(&json!(model)), "{offer}");
    assert!(each(items(&offer["commands"]), "name").contains(&command.to_owned()), "{offer}");
    let has_effort = items(&offer["options"]).iter().any(|it| it["category"] == "thought_level");
    assert_eq!(has_effort, effort_at.is_some(), "{offer}");

    let effort = if has_effort { "--effort low" } else { "" };
    user.ok_line(&format!("run -s a -a AGENT --model {model} {effort} '[[say one]]'"));
    user.world.ok("close a");
    user.world.kill_daemon();
    user.ok_line("run -s a '[[say two]]'");
    let (path, body) = user.model_request("[[say two]]");
    assert!(body["model"].as_str().unwrap_or(&path).contains(sent_as), "{path} {}", body["model"]);
    if let Some(pointer) = effort_at {
        assert_eq!(body.pointer(pointer), Some(&json!("low")));
    }
    assert_eq!(user.world.json("options a")["model"], model);
    user.start_line("run -s a --effort huge hi").finish().exits(1).says("the agent has no");
}

fn runs_a_command_that_has_a_transcript_waiting(user: &User) {
    let (command, answer) = match user.agent {
        "claude" => ("/context", "Context Usage"),
        "codex" => ("/status", "**Model:**"),
        "gemini" => ("/about", "Version"),
        // Its commands are prompts, in which it puts what follows their name.
        _ => ("/init [[say begun]]", "begun"),
    };
    user.world.ok("run -s earlier 'The word is marzipan.'");
    user.ok_line(&format!("handoff earlier --name a -a AGENT '{command}'")).prints(answer);
    user.world.ok("close a");
    user.ok_line("run -s a '[[say next]]'").prints("next");
    let told = user.model_request("[[say next]]").1.to_string();
    assert_eq!(told.matches("The word is marzipan.").count(), 1);
    assert!(
        user.agent != "opencode" || told.contains("Create or update `AGENTS.md`"),
        "it was taken as prose"
    );
    // A title may come after its turn has ended.
    let gives_titles = matches!(user.agent, "claude" | "codex");
    crate::harness::eventually("a title from those that give one", || {
        user.world.json("show a")["title"].is_string() == gives_titles
    });
}

fn lists_its_ways_to_log_in(user: &User) {
    let methods = user.ok_line("--json login AGENT --list").json();
    let usual = items(&methods[0]["command"]).iter().map(string).collect::<Vec<_>>().join(" ");
    let (command, shows) = match user.agent {
        "claude" => ("claude-agent-acp --cli auth login --claudeai", "oauth/authorize"),
        "codex" => ("codex-acp cli login", "oauth/authorize"),
        "gemini" => ("gemini", "No input provided"),
        _ => ("opencode auth login", "Add credential"),
    };
    assert_eq!(usual, command);
    // That is as far as a login gets with no network and nobody at a terminal.
    user.start_line("login AGENT").until_it_says(shows);
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn codex_logs_in_with_a_key_when_asked() {
    let user = User::of("codex");
    user.ok_line("login codex --method api-key");
    assert!(user.world.home.with_file_name("agents/codex-acp-home/.codex/auth.json").exists());
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn claude_keeps_what_its_commands_set() {
    let user = User::of("claude");
    user.ok_line("run -s a -a claude --model haiku '[[say one]]'");
    user.ok_line("run -s a '/effort low'");
    user.ok_line("run -s a '/model sonnet'");
    for directive in ["[[say two]]", "[[say three]]"] {
        user.ok_line(&format!("run -s a '{directive}'"));
        let (_, body) = user.model_request(directive);
        assert!(string(&body["model"]).contains("sonnet"), "{}", body["model"]);
        assert_eq!(body["output_config"]["effort"], "low");
        user.world.ok("close a");
    }
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn claude_has_fast_mode_only_with_some_models() {
    let user = User::of("claude");
    let has_fast =
        || each(items(&user.world.json("options a")["options"]), "id").contains(&"fast".into());
    user.ok_line("run -s a -a claude --model haiku hi");
    assert!(!has_fast());
    user.ok_line("run -s a --model opus --option fast=on hi");
    assert!(has_fast());
    user.ok_line("run -s a --model haiku hi");
    assert!(!has_fast());
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn codex_stays_in_the_plan_mode_that_its_command_switches() {
    let user = User::of("codex");
    user.ok_line("run -s a -a codex /plan").says("The mode is now plan.");
    user.ok_line("run -s a '[[say one]]'");
    assert_eq!(user.world.json("show a")["mode"], "plan");
    user.ok_line("run -s a /plan");
    assert_eq!(user.world.json("show a")["mode"], Value::Null);
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn claude_keeps_a_model_that_it_does_not_list() {
    let user = User::of("claude");
    user.ok_line("run -s a -a claude '/model claude-sonnet-4-5'");
    for directive in ["[[say one]]", "[[say two]]"] {
        user.ok_line(&format!("run -s a '{directive}'"));
        assert_eq!(user.model_request(directive).1["model"], "claude-sonnet-4-5");
        user.world.ok("close a");
    }
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn a_fork_at_a_command_has_the_transcript_that_was_still_waiting_then() {
    let user = User::of("claude");
    user.world.ok("run -s earlier 'The word is marzipan.'");
    user.ok_line("handoff earlier --name a -a claude '/code-review [[say reviewed]]'");
    user.ok_line("run -s a '[[say next]]'");
    user.ok_line("fork a --turn 1 '[[say forked]]'");
    assert!(user.model_request("[[say forked]]").1.to_string().contains("The word is marzipan."));
}
