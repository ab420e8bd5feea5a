//! What a turn changed in its folder: showing it, and taking it back.

use std::fs;
use std::path::PathBuf;

use scripted_agent::Entry;
use serde_json::{Value, json};

use crate::harness::http::Api;
use crate::harness::{World, each, eventually, items, string};

/// A world whose sessions work in `project`, since its own folder is its user's home.
struct Project {
    world: World,
    folder: PathBuf,
}

impl std::ops::Deref for Project {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Project {
    fn new(setup: &str) -> Self {
        Self::in_world(World::new(), setup)
    }

    fn in_repository() -> Self {
        Self::new(
            "git init -qb main; git config user.name Ada; git config user.email ada@example.org
             git commit -qm start --allow-empty",
        )
    }

    fn in_world(world: World, setup: &str) -> Self {
        let project = Self { folder: world.folder.join("project"), world };
        fs::create_dir(&project.folder).unwrap();
        project.user(setup);
        project
    }

    /// Runs `script` in the project as its user, and returns what it prints.
    #[track_caller]
    fn user(&self, script: &str) -> String {
        self.sh(&format!("set -e; cd project; {script}")).exits(0).stdout
    }

    fn line(&self, session: &str, prompt: &str) -> String {
        let prompt = shlex::try_quote(prompt).unwrap();
        format!("run --cwd {} --session {session} {prompt}", self.folder.display())
    }

    /// A whole turn of `session`, in which its agent runs `script`.
    #[track_caller]
    fn turn(&self, session: &str, script: &str) {
        self.ok(&self.line(session, &format!("[[run {script}]] [[say done]]")));
    }

    /// Starts a turn that runs `script`, and then waits until `release` lets it end.
    #[track_caller]
    fn begin(&self, session: &str, script: &str) {
        let prompt =
            format!("[[run {script}]] [[touch ../{session}-ran]] [[wait ../{session}-go]]");
        self.ok(&format!("{} --detach", self.line(session, &prompt)));
        self.until_touched(&format!("{session}-ran"));
    }

    #[track_caller]
    fn release(&self, session: &str) {
        self.touch(&format!("{session}-go"));
        self.ok(&format!("wait {session}"));
    }

    /// The paths that `diff ARGUMENTS` lists.
    #[track_caller]
    fn changed(&self, arguments: &str) -> Vec<String> {
        each(items(&self.json(&format!("diff {arguments}"))["files"]), "path")
    }

    /// The latest prompt that an agent got, with its preamble.
    fn last_prompt(&self) -> String {
        let mut prompts = self.agent.entries().into_iter().filter_map(|entry| match entry {
            Entry::Prompt { text, others, .. } => Some(each(&others, "text").concat() + &text),
            _ => None,
        });
        prompts.next_back().unwrap()
    }
}

#[test]
fn each_turn_has_its_own_changes_and_the_session_has_none_of_the_users() {
    let project = Project::new("seq 30 > a; seq 9 > old; cp -r . ../copy");
    project.turn("s", "sed -i s/^1$/first/ a; mv old new");
    project.user("echo mine > mine");
    project.turn("s", r"printf '\0\377' > binary; printf 'caf\351\n' > latin");

    let turns = project.json("show s")["turns"].take();
    assert_eq!(turns[0]["changes"], json!({"files": 2, "added": 1, "removed": 1}));
    assert_eq!(turns[0]["changes_error"], Value::Null);
    let first = project.json("diff s --turn 1");
    assert_eq!(each(items(&first["files"]), "status"), ["modified", "renamed"]);
    assert_eq!(project.changed("s --turn last"), ["binary", "latin"]);
    assert_eq!(project.changed("s"), ["a", "binary", "latin", "new"]);
    assert_eq!(project.changed("s -- ./a latin"), ["a", "latin"]);
    project.refused("diff s -- ../copy", 2, "invalid_argument");
    project.refused("diff s --turn 3", 4, "not_found");
    project.ok("diff s --stat").prints("old → new").prints("4 files +2 -1");
    project.ok("show s").prints("2 files +1 -1");
    project.ok("ls").prints("2 files +1 -0");

    project.sh("cd copy; downbeat diff s | git apply; diff -r -x mine . ../project").exits(0);
}

#[test]
fn a_terminal_gets_the_summary_and_a_coloured_patch_through_its_pager() {
    let project = Project::new("");
    let run = project.line("s", r"[[run printf 'one\033c\n' > a]] [[say done]]");
    project.terminal(&format!("downbeat {run}")).until_it_shows("1 file +1 -0");

    let mut diff = project.terminal("PAGER='sed s/^/paged:/' downbeat diff s");
    let screen = diff.exits(0);
    assert!(screen.contains(r"paged:+one\u{1b}c"), "{screen}");
    assert!(diff.raw().contains("\x1b[32m+one"), "{:?}", diff.raw());
}

#[test]
fn queued_turns_each_get_their_own_changes_and_an_open_one_shows_its_changes_so_far() {
    let project = Project::new("");
    project.begin("s", "touch a");
    for name in ["b", "c"] {
        project.detach("s", &format!("[[touch {name}]]"));
    }
    assert_eq!(project.changed("s"), ["a"]);
    project.refused("undo s", 1, "turn_active");

    project.release("s");
    assert_eq!([1, 2, 3].map(|n| project.changed(&format!("s --turn {n}"))), [["a"], ["b"], ["c"]]);
}

#[test]
fn undo_keeps_the_users_edits_and_the_agent_is_told_once() {
    let project = Project::new("seq 20 > a");
    project.turn("s", "sed -i s/^2$/agent/ a; touch new");
    project.turn("s", "true");
    project.user("sed -i s/^19$/user/ a; touch mine");

    project.ok("undo s").prints("undid turn 1: 2 files +1 -1");
    assert_eq!(project.user("sed -n '2p;19p' a; ls"), "2\nuser\na\nmine\n");
    assert_eq!(project.turns("s", "undone"), ["true", "false"]);
    assert_eq!(project.changed("s"), [""; 0]);
    project.refused("undo s", 1, "subject_state");

    project.turn("s", "true");
    assert!(project.last_prompt().contains("undid changes"), "{}", project.last_prompt());
    assert!(project.last_prompt().contains("- deleted: \"new\""));
    project.turn("s", "true");
    assert!(!project.last_prompt().contains("undid"));

    project.ok("redo s").prints("redid turn 1");
    assert_eq!(project.user("sed -n '2p;19p' a; ls"), "agent\nuser\na\nmine\nnew\n");
    assert_eq!(project.changed("s"), ["a", "new"]);
    project.refused("redo s", 1, "subject_state");
}

#[test]
fn a_conflict_changes_nothing_and_the_other_paths_can_be_undone_alone() {
    let project = Project::new("echo 1 | tee a b");
    project.turn("s", "echo 2 | tee a b");
    project.user("echo 3 > b");

    assert!(project.refused("undo s --force", 6, "conflict").contains("\n  b (the same lines"));
    assert_eq!(project.user("cat a b"), "2\n3\n");
    project.refused("undo s -- typo", 1, "subject_state");
    project.ok("undo s -- a");
    assert_eq!(project.turns("s", "undone"), ["false"]);

    project.user("echo 2 | tee a b");
    project.ok("undo s");
    assert_eq!(project.user("cat a b"), "2\n1\n", "`a` is the user's by now");
}

#[test]
fn a_repeated_undo_takes_back_one_turn() {
    let project = Project::new("");
    project.turn("s", "touch a");
    project.turn("s", "touch b");
    let first = project.json("undo s --request-id once");
    assert_eq!(project.json("undo s --request-id once"), first);
    project.refused("undo s --request-id once --turn 1", 6, "conflict");
    assert_eq!(project.user("ls"), "a\n");
}

#[test]
fn turns_that_overlapped_need_paths_or_force_unless_their_changes_can_be_told_apart() {
    let project = Project::new("");
    project.begin("long", "touch long");
    project.turn("short", "touch short");
    project.release("long");
    for session in ["long", "short"] {
        let message = project.refused(&format!("undo {session}"), 6, "conflict");
        assert!(message.contains("overlapped with turn 1 of") && message.contains(":\n  short\n"));
    }
    project.ok("diff long").says("overlapped with turn 1 of short");
    project.ok("undo long -- long");
    project.ok("undo short --force");
    assert_eq!(project.user("ls"), "");

    project.begin("early", "touch early");
    project.begin("late", "true");
    project.release("early");
    project.user("touch late");
    project.release("late");
    project.ok("undo early");
    assert_eq!(project.user("ls"), "late\n");
}

#[test]
fn an_undo_during_another_sessions_turn_is_not_taken_for_that_turns_work() {
    let project = Project::new("");
    project.turn("done", "touch a");
    project.begin("busy", "touch b");
    project.ok("undo done");
    project.release("busy");
    assert!(project.refused("undo busy", 6, "conflict").contains("an undo in done"));
}

#[test]
fn a_turns_changes_include_its_childrens() {
    let project = Project::new("");
    project.begin("s", "touch own");
    project.ok("delegate s --name first '[[touch during]]'");
    project.release("s");
    project.ok("delegate s --name second '[[touch alone]]'");
    assert_eq!(project.changed("s --turn 1"), ["during", "own"]);
    assert_eq!(project.changed("second"), ["alone"]);

    project.refused("undo first", 6, "conflict");
    project.ok("undo s").prints("turn 2");
    project.ok("undo s").prints("turn 1");
    assert_eq!(project.user("ls"), "");
}

#[test]
fn a_consult_is_told_the_task_and_the_diff_so_far() {
    let project = Project::new("");
    project.turn("s", "echo earlier > a");
    project.begin("s", "echo latest > b");
    project.ok("consult s 'Is it right?'");
    let told = project.last_prompt();
    for part in ["<task>\n[[run echo earlier > a]]", "\n+earlier\n", "\n+latest\n", "Is it right?"]
    {
        assert!(told.contains(part), "no {part:?} in {told}");
    }
}

#[test]
fn rewind_takes_back_files_and_conversation_and_keeps_the_record() {
    let project = Project::new("seq 9 > a");
    for word in ["kept", "second", "third"] {
        project.turn("s", &format!("echo {word} >> a"));
    }
    project.user("sed -i s/^1$/user/ a");
    project.ok("rewind s --turn 2").prints("rewound turns 2, 3");
    assert_eq!(project.user("sed -n '1p;$p' a"), "user\nkept\n");
    assert_eq!(project.turns("s", "rewound"), ["false", "true", "true"]);

    project.ok("run -s s '[[count]]'").prints("count=1");
    let told = project.last_prompt();
    assert!(told.contains("echo kept") && !told.contains("second"), "{told}");
    project.ok("run -s s '[[count]]'").prints("count=2");
    project.ok("redo s").says("the turns stay rewound");
    assert_eq!(project.user("tail -n1 a"), "third\n");
}

#[test]
fn a_fork_at_a_turn_has_that_turns_files_in_its_worktree() {
    let commit = "git -c user.name=t -c user.email=t@example.com commit -qm one";
    let project = Project::new(&format!("git init -q; echo 0 | tee a gone; git add .; {commit}"));
    project.turn("s", "echo 1 | tee a new; rm gone");
    project.turn("s", "echo 2 | tee a later");
    let fork = project.json("fork s --turn 1 --worktree");
    let files = project.user(&format!("cd {}; ls; cat a", string(&fork["cwd"])));
    assert_eq!(files, "a\nnew\n1\n");
    assert_eq!(project.user("ls; cat a"), "a\nlater\nnew\n2\n");
}

#[test]
fn a_fork_at_a_turn_lands_without_taking_back_later_commits() {
    let project = Project::in_repository();
    project.turn("s", "touch first");
    project.user("git add .; git commit -qm First; touch mine; git add .; git commit -qm Mine");
    project.ok("fork s --turn 1 --worktree --name f '[[touch forked]]'");
    project.ok("land f");
    assert_eq!(project.user("ls"), "first\nforked\nmine\n");
}

#[test]
fn a_landing_during_a_turn_is_not_taken_for_that_turns_work() {
    let project = Project::in_repository();
    project.ok(&format!("{} --worktree", project.line("w", "[[touch landed]]")));
    project.begin("s", "touch own");
    project.ok("land w");
    project.release("s");
    assert!(project.refused("undo s", 6, "conflict").contains("the landing of w"));
}

#[test]
fn undo_does_not_delete_what_may_be_the_only_copy_of_an_ignored_file() {
    let project = Project::new("echo .env >.gitignore; echo secret >.env");
    project.turn("s", "mv .env env.local");
    project.ok("diff s").says(".env (removed or moved");
    assert!(project.refused("undo s", 6, "conflict").contains("\n  .env\n"));
    assert_eq!(project.user("cat env.local"), "secret\n");
    project.ok("undo s --force");
}

#[test]
fn with_force_a_turn_whose_closing_snapshot_failed_is_undone() {
    let project = Project::new("mkdir -m 700 keys; echo secret >keys/a");
    project.turn("s", "rm -r ../project");
    assert!(project.refused("undo s", 1, "subject_state").contains("--force"));
    fs::create_dir(&project.folder).unwrap();
    project.ok("undo s --force");
    assert_eq!(project.user("cat keys/a; stat -c %a keys/a"), "secret\n600\n");
}

#[test]
fn a_consult_in_a_worktree_is_told_the_askers_changes_without_binary_data() {
    let project = Project::in_repository();
    project.user("touch notes");
    project.begin("s", "head -c 200000 /dev/urandom >image; echo work >source");
    project.ok("consult s --worktree 'Is it right?'");
    let told = project.last_prompt();
    assert!(told.contains("\n+work\n") && told.contains("b/image") && !told.contains("notes"));

    project.set_settings("[snapshots]\nenabled = false");
    project.ok("consult s 'And now?'");
    assert!(project.last_prompt().contains("Its task was"));
}

#[test]
fn what_the_user_edits_while_no_daemon_runs_is_not_undone_unasked() {
    let project = Project::new("");
    project.begin("s", "touch agent");
    project.kill_daemon();
    project.touch("s-go");
    eventually("the keeper to spool the turn's end", || {
        project.sh(r#"grep -rqs '"ended"' "$DOWNBEAT_HOME/keepers""#).code == Some(0)
    });
    // A file's time may lag the clock by a tick.
    project.user("touch first mine; until find mine -newer first | grep -q .; do touch mine; done");
    project.user("cp mine first; until find mine -newer first | grep -q .; do touch mine; done");

    project.ok("wait s");
    assert!(project.refused("undo s", 6, "conflict").contains("may hold later edits"));
    project.ok("undo s -- agent");
    assert_eq!(project.user("ls"), "first\nmine\n");
}

#[test]
fn an_undo_that_is_killed_halfway_is_finished_once_by_the_next_daemon() {
    let project = Project::new("");
    project.turn("s", "touch earlier");
    project.turn("s", "seq 10000 14999 | xargs touch");
    let daemon = project.daemon();
    let undo = project.start("undo s");
    while project.folder.join("10000").exists() {
        std::thread::yield_now();
    }
    crate::harness::process::kill(daemon);

    undo.finish().exits(0).prints("undid turn 2: 5000 files");
    assert_eq!(project.user("ls -A"), "earlier\n");
}

#[test]
fn a_turn_with_no_snapshot_runs_and_says_why_its_changes_are_unknown() {
    let project = Project::new("");
    project.ok("run -s home '[[touch a]]'");
    assert_eq!(project.turns("home", "changes"), ["null"]);
    assert!(project.turns("home", "changes_error")[0].contains("a home folder"));
    assert!(project.refused("diff home", 1, "subject_state").contains("a home folder"));

    project.set_settings("[snapshots]\nmax_file_size = \"1kB\"\nkeep = \"7d\"");
    project.turn("s", "touch small; seq 1000 > large");
    assert_eq!(each(items(&project.json("diff s")["skipped"]), "path"), ["large"]);
    project.set_settings("[snapshots]\nenabled = false");
    project.turn("s", "touch unseen");
    project.ok("diff s").says("not known what turn 2 changed");
    assert!(project.refused("undo s", 1, "subject_state").contains("--turn"));
    project.refused("rewind s --turn 1", 1, "subject_state");
    project.ok("rewind s --turn 1 --force").says("skipped large");
    assert_eq!(project.user("ls"), "large\nunseen\n");
}

#[test]
fn the_api_gives_hunks_for_some_paths_and_undoes() {
    let project = Project::new("");
    let api = Api::serve(&project);
    project.turn("s", "echo x | tee a b c");
    let changes = api.call("GET /v1/sessions/s/changes?turn=1&path=a&path=c&hunks=true", &[], "");
    let files = changes.json(200)["files"].take();
    assert_eq!(each(items(&files), "path"), ["a", "c"]);
    assert_eq!(string(&files[1]["hunks"][0]["lines"][0]["text"]), "x");
    assert_eq!(api.call("POST /v1/sessions/s/undo", &[], "").json(200)["changes"]["files"], 3);
    api.call("POST /v1/sessions/s/rewind", &[], "").json(400);
}

#[test]
#[ignore = "needs a database server"]
fn any_node_shows_and_undoes_a_turn_that_ran_on_another() {
    let database = scratch_postgres::Database::default();
    let [a, b] = ["a", "b"].map(|name| {
        let mut world = World::with_settings(&format!("node_name = {name:?}"));
        world.store = Some(database.url());
        world
    });
    let project = Project::in_world(b, "");
    project.turn("s", "echo x > new");

    a.ok("ls").prints("1 file +1 -0");
    a.ok("diff s").prints("+++ b/new\n@@ -0,0 +1 @@\n+x\n");
    a.refused("diff s --turn 2", 4, "not_found");
    let answers = "select count(*) from downbeat.operations where payload like '%\"answer\":{%'";
    assert_eq!(scratch_postgres::psql(&database.url(), answers).trim(), "0");
    a.ok("undo s").prints("new");
    assert_eq!(project.user("ls"), "");
}
