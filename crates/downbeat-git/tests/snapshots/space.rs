//! What snapshots cost on disk.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use downbeat_domain::ErrorCode;
use downbeat_ports::Snapshots;

use crate::project::Project;

const NOISE: &str = "head -c 100000 /dev/urandom > noise";

fn bytes(project: &Project) -> u64 {
    let files = fs::read_dir(project.store().join("objects/pack")).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[tokio::test]
async fn past_the_cap_the_oldest_snapshots_go_and_the_newest_still_undo() {
    let mut project = Project::plain(NOISE);
    project.settings.max_size = 600_000;
    let mut turns = Vec::new();
    for _ in 0..12 {
        turns.push(project.turn(&format!("cp noise ../previous; {NOISE}")).await);
    }
    project.snapshots.prune(&project.settings).await.unwrap();

    assert!(bytes(&project) <= 600_000, "{}", bytes(&project));
    let error = project.snapshots.compare(&turns[..1], &[], false).await.unwrap_err();
    assert_eq!(error.code, ErrorCode::NotFound);
    project.undo(&turns[11]).await.unwrap();
    project.sh("cmp noise ../previous");
}

#[tokio::test]
async fn old_snapshots_go_and_the_folder_is_then_captured_anew() {
    let project = Project::plain(NOISE);
    let old = project.turn("rm noise; echo 1 > a").await;
    let long_ago = SystemTime::now() - project.settings.keep - Duration::from_secs(60);
    for mark in fs::read_dir(project.store().join("kept")).unwrap() {
        File::open(mark.unwrap().path()).unwrap().set_modified(long_ago).unwrap();
    }
    project.snapshots.prune(&project.settings).await.unwrap();
    assert_eq!(bytes(&project), 0);
    assert!(!project.snapshots.holds(&old).await.unwrap());

    project.undo(&project.turn("rm a").await).await.unwrap();
    assert_eq!(project.sh("cat a"), "1\n");
}

#[tokio::test]
async fn a_second_copy_of_a_folder_and_small_edits_add_little() {
    let mut project = Project::plain(&format!("{NOISE}; seq 20000 > text; cp -a . ../second"));
    project.capture().await;
    let at_first = bytes(&project);

    project.folder.set_file_name("second");
    let first = project.turn("echo edit >> text").await;
    for _ in 0..20 {
        project.turn("echo edit >> text").await;
    }
    project.snapshots.prune(&project.settings).await.unwrap();
    // Git keeps one more whole copy of the text, and the rest as differences.
    assert!(bytes(&project) < at_first + 100_000, "{} after {at_first}", bytes(&project));
    assert_eq!(project.changes(&first).await, "modified text");
}
