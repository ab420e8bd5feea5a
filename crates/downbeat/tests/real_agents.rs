//! The four real agents, through the built program and their profiles, from their own defaults.
//!
//! `tests/real-agents` stands in for each program, and runs it offline against a scripted model.

#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a panic fails the test"
)]

#[allow(dead_code, unused_imports, reason = "these tests need only a part of it")]
#[path = "e2e/harness/mod.rs"]
mod harness;
#[path = "real_agents/talk.rs"]
mod talk;

#[path = "real_agents/conversations.rs"]
mod conversations;
#[path = "real_agents/record.rs"]
mod record;
#[path = "real_agents/sandbox.rs"]
mod sandbox;

use harness::{Running, World, answer_in, eventually, of_type, process};
use rustix::process::Signal;
use serde_json::json;

use self::sandbox::{works_in_the_sandbox_as_an_ordinary_user, works_in_the_sandbox_as_root};

macro_rules! for_each_agent {
    ($($test:ident),* $(,)?) => {
        for_each_agent!(@ claude: $($test)*);
        for_each_agent!(@ codex: $($test)*);
        for_each_agent!(@ gemini: $($test)*);
        for_each_agent!(@ opencode: $($test)*);
    };
    (@ $agent:ident: $($test:ident)*) => {
        mod $agent {$(
            #[test]
            #[ignore = "needs tests/real-agents/install.sh"]
            fn $test() {
                super::$test(&super::User::of(stringify!($agent)));
            }
        )*}
    };
}

#[path = "real_agents/options.rs"]
mod options;

for_each_agent![
    answers_and_remembers_the_conversation_in_a_new_process,
    runs_a_command_after_approval_and_not_after_denial,
    is_canceled_in_a_long_command_which_is_then_dead,
    fails_on_a_providers_400,
    still_knows_its_task_after_a_usage_limit,
    gets_each_attachment_in_a_form_that_its_model_can_use,
    carries_on_when_the_daemon_is_killed_mid_turn,
    edits_a_file_which_is_shown_undone_and_rewound,
    edits_a_file_in_a_worktree_which_is_landed,
    works_in_the_sandbox_as_root,
    works_in_the_sandbox_as_an_ordinary_user,
];

/// Somebody who has one agent installed, and one session with it, called `a`.
struct User {
    world: World,
    agent: &'static str,
}

impl User {
    fn of(agent: &'static str) -> Self {
        Self { world: World::new(), agent }
    }

    fn run(&self, prompt: &str) -> Running {
        self.run_with("", prompt)
    }

    fn run_with(&self, flags: &str, prompt: &str) -> Running {
        let stand_ins = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/real-agents/bin");
        let mut run =
            self.world.command(&format!("run --session a --agent {} {flags}", self.agent));
        run.arg(prompt).env("PATH", format!("{stand_ins}:{}", std::env::var("PATH").unwrap()));
        run.env("REAL_AGENTS_SCRATCH", self.world.home.with_file_name("agents"));
        self.world.launch(run, b"")
    }

    /// Has the agent ask to run `command`, and gives it the answer `choice`.
    fn answer(&self, command: &str, choice: &str) -> Running {
        let mut run = self.run(&format!("[[ask {command}]]"));
        run.until_it_says("downbeat answer");
        let [id] = self.world.questions();
        self.world.ok(&format!("answer {id} {choice}"));
        run
    }

    fn has(&self, file: &str) -> bool {
        self.world.folder.join(file).exists()
    }
}

fn answers_and_remembers_the_conversation_in_a_new_process(user: &User) {
    let world = &user.world;
    assert_eq!(user.run("[[say hello]]").finish().exits(0).stdout, "hello\n");
    world.ok("close a");
    eventually("only the daemon to be left", || world.processes() == [world.daemon()]);

    assert_eq!(user.run("[[count]]").finish().exits(0).stdout, "count=2\n");
    assert_eq!(answer_in(&world.events()), "hellocount=2", "no history is recorded again");
    // An agent also pays for requests of its own, such as a title, so only its total is a measure.
    let turns = &world.json("show a")["turns"];
    let of_each = |name| [0, 1].map(|turn| turns[turn]["usage"][name].as_f64().unwrap_or(0.0));
    let ([first, second], [before, total]) = (of_each("cost"), of_each("context_cost"));
    let counts_on = total >= before;
    assert!(!counts_on || first + second <= total * 1.01, "a cost is counted twice: {turns}");
}

fn runs_a_command_after_approval_and_not_after_denial(user: &User) {
    user.answer("touch denied", "deny").finish();
    user.answer("touch allowed", "allow").finish().exits(0);
    assert_eq!((user.has("denied"), user.has("allowed")), (false, true));
    let after_denial = if user.agent == "codex" { "interrupted" } else { "completed" };
    assert_eq!(user.world.turns("a", "outcome"), [after_denial, "completed"]);
}

fn is_canceled_in_a_long_command_which_is_then_dead(user: &User) {
    let run = user.answer("echo $$ >pid; exec tail -f /dev/null", "allow");
    let command = user.world.pid_in("pid");
    run.signal(Signal::INT);
    run.finish().exits(130);
    assert!(!process::is_alive(command));

    user.run("[[say again]]").finish().exits(0).prints("again");
    assert_eq!(user.world.turns("a", "outcome"), ["canceled", "completed"]);
}

fn edits_a_file_which_is_shown_undone_and_rewound(user: &User) {
    // The world's own folder is a home, of which no snapshot is taken.
    let world = &user.world;
    let file = world.folder.join("project/a");
    world.sh("mkdir project; seq 9 > project/a").exits(0);
    user.run_with("--cwd project", "[[say first]]").finish().exits(0);
    user.answer("sed -i s/1/agent/ a", "allow").finish().exits(0);
    assert_eq!(
        world.json("show a")["turns"][1]["changes"],
        json!({"files": 1, "added": 1, "removed": 1})
    );
    world.ok("diff a").prints("\n-1\n+agent\n");

    world.sh("sed -i s/9/user/ project/a").exits(0);
    world.ok("undo a");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "1\n2\n3\n4\n5\n6\n7\n8\nuser\n");
    user.answer("rm a", "allow").finish().exits(0);
    world.ok("rewind a --turn 2");
    assert!(file.exists());
    user.run("[[say again]]").finish().exits(0).prints("again");
}

fn edits_a_file_in_a_worktree_which_is_landed(user: &User) {
    let world = &user.world;
    world.script(
        "git init -q project; cd project; git config user.name a; git config user.email a@example.org
         seq 3 >a; git add a; git commit -qm start",
    );
    user.run_with("--cwd project --worktree", "[[say first]]").finish().exits(0);
    user.answer("sed -i s/1/agent/ a", "allow").finish().exits(0);
    world.ok("land a --check 'grep agent a'");
    assert_eq!(world.script("cd project; git status --short; git ls-files; head -1 a"), "a\nagent");
}

fn fails_on_a_providers_400(user: &User) {
    user.run("[[fail 400]]").finish().exits(1).says("scripted failure");
    assert_eq!(user.world.turns("a", "outcome"), ["failed"]);
}

fn still_knows_its_task_after_a_usage_limit(user: &User) {
    user.run("[[limit 4000000000]]").finish().exits(1).says("a usage limit");
    user.run("[[count]]").finish().exits(0).prints("count=2");
}

fn gets_each_attachment_in_a_form_that_its_model_can_use(user: &User) {
    let folder = &user.world.folder;
    std::fs::write(folder.join("my report.docx"), b"PK\x03\x04\0\0\0\0").unwrap();
    std::fs::write(folder.join("paper.pdf"), b"%PDF-1.4\n%%EOF\n").unwrap();
    // Over 32 MiB as JSON, which ends the adapters of Claude Code and Codex.
    std::fs::write(folder.join("colours.log"), vec![0x1B; 6 << 20]).unwrap();

    let flags = "--attach 'my report.docx' --attach paper.pdf --attach colours.log";
    user.run_with(flags, "[[say seen]]").finish().exits(0).prints("seen");

    let homes = std::fs::read_dir(user.world.home.with_file_name("agents")).unwrap();
    let logs = homes.map(|home| std::fs::read_to_string(home.unwrap().path().join("model.log")));
    let sent: String = logs.map(Result::unwrap).collect();
    for name in ["my report.docx", "colours.log"] {
        let path = folder.join(name).display().to_string();
        assert!(sent.contains(&path) || sent.contains(&path.replace(' ', "%20")), "{name}");
    }
    assert!(!sent.contains("UEsDB"), "the document went as Base64");
    // OpenCode tells a model that takes no PDF, such as the scripted one, that it left one out.
    assert_eq!(sent.contains("JVBERi0"), matches!(user.agent, "claude" | "gemini"));
    assert!(sent.contains("paper.pdf"));
}

fn carries_on_when_the_daemon_is_killed_mid_turn(user: &User) {
    let world = &user.world;
    let command = "echo ran >>runs; while ! test -e go; do sleep 0.1; done";
    let mut run = user.run(&format!("[[say before ]] [[ask {command}]] [[say  after]]"));
    run.until_it_says("downbeat answer");
    world.kill_daemon();
    let [id] = world.questions();
    world.ok(&format!("answer {id} allow"));
    world.until_touched("runs");
    world.kill_daemon();
    world.touch("go");

    let printed = run.finish().exits(0).stdout;
    let (events, recorded) = (world.events(), world.turns("a", "text").concat());
    for text in [printed, answer_in(&events), recorded] {
        let once = ["before", "output:", " after"].map(|part| text.matches(part).count());
        assert_eq!(once, [1; 3], "{text}");
    }
    assert_eq!(of_type(&events, "interaction_opened").len(), 1);
    assert_eq!(std::fs::read_to_string(world.folder.join("runs")).unwrap(), "ran\n");
    assert_eq!(user.run("[[count]]").finish().exits(0).stdout, "count=2\n");
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn claude_reaches_a_goal_with_the_daemon_killed_in_a_round() {
    let user = User::of("claude");
    let world = &user.world;
    world.script(
        "mkdir project
         echo 'echo ran >>../runs; until test -e ../go; do sleep 0.1; done; touch fixed' >fix
         echo 'test -e fixed || { echo [[run sh ../fix]]; exit 1; }' >check",
    );
    let flags = "--cwd project --approve all --until 'sh ../check' --max-cost 5";
    let run = user.run_with(flags, "[[say All tests pass.]]");
    world.until_touched("runs");
    world.kill_daemon();
    world.touch("go");

    run.finish().exits(0).says("goal passed");
    let goal = world.json("goal a");
    assert_eq!((&goal["rounds"], &goal["changes"]["files"]), (&json!(2), &json!(1)));
    assert!(goal["usage"]["cost"].as_f64().unwrap() > 0.0, "{goal}");
    assert_eq!(std::fs::read_to_string(world.folder.join("runs")).unwrap(), "ran\n");
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn claude_delegates_to_codex_with_the_daemon_killed_in_between() {
    let load_the_tool = r#"[[tool ToolSearch {"query":"select:mcp__downbeat__delegate"}]]"#;
    delegate(&User::of("claude"), load_the_tool, "codex");
}

#[test]
#[ignore = "needs tests/real-agents/install.sh"]
fn codex_delegates_to_gemini_with_the_daemon_killed_in_between() {
    delegate(&User::of("codex"), "", "gemini");
}

fn delegate(user: &User, prelude: &str, other: &str) {
    let world = &user.world;
    let errand = "[[ask echo ran >>runs; while ! test -e go; do sleep 0.1; done; expr 6000 + 42]]";
    let task = json!({ "agent": other, "name": "b", "prompt": errand, "timeout_seconds": 600 });
    // Escaped, so that only the child's model sees a directive in it.
    let task = task.to_string().replace('[', r"\u005b").replace(']', r"\u005d");
    let mut run = user.run(&format!("{prelude} [[tool delegate {task}]]"));
    run.until_it_says("downbeat answer");
    // The parent asks to call the tool, and then the child to run its command.
    for _ in 0..2 {
        let [id] = world.questions();
        world.ok(&format!("answer {id} allow"));
    }
    world.until_touched("runs");
    world.kill_daemon();
    world.touch("go");

    run.finish().exits(0).prints("6042");
    let (parent, child) = (world.json("show a"), world.json("show b"));
    assert_eq!((&child["parent"], &child["agent"]), (&parent["id"], &json!(other)));
    assert_eq!(world.turns("b", "outcome"), ["completed"]);
    assert_eq!(std::fs::read_to_string(world.folder.join("runs")).unwrap(), "ran\n");
}
