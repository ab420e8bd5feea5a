use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::os::portable;
use super::*;

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_pid_with_another_start_time_or_from_another_boot_is_left_alone() {
    let mut unrelated = Command::new("sleep").arg("600").spawn().unwrap();
    let id = os::process(unrelated.id() as i32).unwrap().id;
    let tree = |agent| Tree { agent: Some(agent), ..Tree::marked("no process has this") };

    tree(ProcessId { started: id.started - 1, ..id }).kill().await;
    Tree { boot: "an earlier one".into(), ..tree(id) }.kill().await;
    assert_eq!(unrelated.try_wait().unwrap(), None);

    tree(id).kill().await;
    assert!(!unrelated.wait().unwrap().success());
}

/// Runs `script` with the tree's mark, in a group of its own. It prints the pids that are returned.
fn start<const COUNT: usize>(tree: &Tree, script: &str) -> (Child, [ProcessId; COUNT]) {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).env(MARK_VARIABLE, &tree.mark).process_group(0);
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines();
    let next = |_| portable::process(lines.next().unwrap().unwrap().parse().unwrap()).unwrap().id;
    (shell, std::array::from_fn(next))
}

fn is_alive(id: ProcessId) -> bool {
    portable::process(id.pid).is_some_and(|now| now.id == id && !now.zombie)
}

#[tokio::test]
async fn without_a_subreaper_children_and_orphans_still_die_and_nothing_else_does() {
    let mut tree = Tree::marked(&uuid::Uuid::new_v4().to_string());
    // A shell stands in for the guard. Like the others, it ends when its input does.
    let (mut guard, [guard_id, child, spared]) =
        start(&tree, "echo $$; env -i sleep 600 & echo $!; sleep 601 & echo $!; read line");
    tree.guard = Some(guard_id);
    let (mut parent, [marked_orphan]) = start(&tree, "sleep 600 & echo $!");
    parent.wait().unwrap();
    let (mut leader, [leader_id, unmarked_orphan]) =
        start(&tree, "echo $$; echo $(env -i sh -c 'sleep 600 >/dev/null & echo $!'); read line");
    let (mut stranger, [stranger_id]) = start(&Tree::marked("another"), "echo $$; read line");
    let commands = [child, marked_orphan, leader_id, unmarked_orphan];
    let spare = vec![vec!["sleep".to_owned(), "601".to_owned()]];
    while portable::command_line(spared.pid) != spare[0] {
        tokio::task::yield_now().await;
    }

    let later =
        SpawnTime { clock_ticks: portable::clock_ticks_at(Duration::ZERO) + 2, last_pid: 0 };
    tree.clone().kill_since_on(portable::SYSTEM, later, Vec::new()).await;
    portable::kill(ProcessId { started: child.started - 1, ..child });
    assert_eq!(commands.map(is_alive), [true; 4], "they are older, and so background work");

    let since = SpawnTime { clock_ticks: child.started, last_pid: 0 };
    tree.clone().kill_since_on(portable::SYSTEM, since, spare).await;
    assert_eq!(commands.map(is_alive), [false; 4]);
    assert_eq!([guard_id, spared].map(is_alive), [true; 2]);

    tree.kill_on(portable::SYSTEM).await;
    assert_eq!([guard_id, spared, stranger_id].map(is_alive), [false, false, true]);
    for shell in [&mut guard, &mut leader, &mut stranger] {
        shell.wait().unwrap();
    }
}

#[tokio::test]
async fn a_kill_is_not_done_while_processes_cannot_be_listed() {
    static SCANS: AtomicUsize = AtomicUsize::new(0);
    let processes = || match SCANS.fetch_add(1, Ordering::Relaxed) {
        ..5 => Vec::new(),
        _ => portable::processes(),
    };
    let tree = Tree::marked(&uuid::Uuid::new_v4().to_string());
    let (mut shell, [id]) = start(&tree, "echo $$; read line");
    tree.kill_on(System { processes, ..portable::SYSTEM }).await;
    assert!(!is_alive(id));
    shell.wait().unwrap();
}
