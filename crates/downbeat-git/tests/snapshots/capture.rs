//! What a snapshot holds, and what taking one leaves alone.

use std::fs;

use downbeat_domain::Span;
use downbeat_git::GitSnapshots;
use downbeat_ports::Snapshots;

use crate::project::Project;

#[tokio::test]
async fn a_snapshot_writes_nothing_in_the_users_repository_and_runs_no_hook_or_filter() {
    let project =
        Project::repository("echo '* filter=lfs' > .gitattributes; echo '*.o' > .gitignore");
    project.sh(r#"
        printf '#!/bin/sh\ntouch "%s/ran"\ncat\n' "$PWD" > ../spy; chmod +x ../spy; mkdir ../hooks
        for hook in post-commit post-index-change reference-transaction; do cp ../spy ../hooks/$hook; done
        for key in filter.lfs.clean filter.lfs.smudge core.fsmonitor diff.external; do git config $key "$PWD/../spy"; done
        git config core.hooksPath "$PWD/../hooks"; git config core.autocrlf true
        printf 'a\r\nb\n' > mixed; touch a.o .git/index.lock
    "#);
    let before = project.contents();

    let turn = project.turn("echo c >> mixed").await;
    assert_eq!(project.changes(&turn).await, "modified mixed");
    project.undo(&turn).await.unwrap();
    assert_eq!(project.contents(), before);
}

#[tokio::test]
async fn a_snapshot_outlives_the_users_history() {
    let project = Project::repository("echo precious > a");
    let turn = project.turn("rm a").await;
    project.sh("git commit -q --amend --allow-empty -am b; git reflog expire --expire=now --all");
    project.sh("git gc -q --prune=now; rm -rf .git");
    project.undo(&turn).await.unwrap();
    assert_eq!(project.sh("cat a"), "precious\n");
}

#[tokio::test]
async fn an_edit_of_the_same_size_with_its_time_set_back_is_seen() {
    let project = Project::plain("echo one > a; touch -r a ../time");
    project.let_stamps_settle();
    let before = project.capture().await;
    project.sh("echo two > a; touch -r ../time a");
    project.let_stamps_settle();
    assert_eq!(project.changes(&Span::new(before, project.capture().await)).await, "modified a");
}

#[tokio::test]
async fn an_unchanged_folder_gives_the_same_snapshot_without_writing_anything() {
    let project = Project::repository("mkdir -p a/b; echo x > a/b/c; echo o > .gitignore; touch o");
    project.let_stamps_settle();
    let first = project.capture().await;
    // Git could not write now, nor could the scan be saved.
    fs::remove_dir(project.store().join("scratch")).unwrap();
    assert_eq!(project.capture().await, first);
}

#[tokio::test]
async fn a_capture_that_fails_gives_no_snapshot_and_the_next_misses_nothing() {
    let project = Project::plain("echo one > a");
    let before = project.capture().await;
    project.sh("echo two > a");
    project.let_stamps_settle();
    let scratch = project.store().join("scratch");
    fs::remove_dir(&scratch).unwrap();
    project.snapshots.capture(project.cwd(), &project.settings).await.unwrap_err();

    fs::create_dir(&scratch).unwrap();
    assert_eq!(project.changes(&Span::new(before, project.capture().await)).await, "modified a");
}

#[tokio::test]
async fn what_a_crash_leaves_is_swept_and_a_damaged_scan_is_not_trusted() {
    let mut project = Project::plain("echo one > a");
    project.let_stamps_settle();
    let before = project.capture().await;
    project.sh("
        cd ../home/snapshots; mkdir -p scratch/x/pack; touch scratch/x/pack/tmp_pack_1 fast_import_crash_1
        for scan in folders/*; do printf 0000 | dd of=$scan bs=1 seek=50 conv=notrunc; done
    ");
    project.snapshots = GitSnapshots::new(project.scratch.path().join("home"));

    project.sh("echo two > b");
    assert_eq!(project.changes(&Span::new(before, project.capture().await)).await, "added b");
    assert_eq!(project.sh("cd ../home/snapshots; find . -name 'tmp_*' -o -name '*crash*'"), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_captures_at_once_all_succeed() {
    let project = std::sync::Arc::new(Project::plain("for n in 0 1 2 3; do mkdir $n; done"));
    let mut captures = tokio::task::JoinSet::new();
    for number in 0..64 {
        let project = project.clone();
        captures.spawn(async move {
            let folder = format!("{}/{}", project.cwd(), number % 4);
            let capture = async || project.snapshots.capture(&folder, &project.settings).await;
            let before = capture().await.unwrap().id;
            fs::write(format!("{folder}/file{number}"), number.to_string()).unwrap();
            let span = Span::new(before, capture().await.unwrap().id);
            let files = project.changeset(&span).await.files;
            assert!(files.iter().any(|file| file.path == format!("file{number}")));
        });
    }
    captures.join_all().await;
}

#[tokio::test]
async fn what_is_ignored_is_what_git_ignores() {
    let project = Project::repository(
        r"
        printf '\357\273\277*.log\r\n!keep.log\n/top\nbuild/\ndoc/**/*.pdf\n\\#hash\nspace\\ \n' > .gitignore
        mkdir -p sub build; printf '!*.log\nlocal\n' > sub/.gitignore; echo private > .git/info/exclude
        echo '*.swp' > ../excludes; git config core.excludesFile $PWD/../excludes
        touch forced.log build/forced; git add -f forced.log build/forced
        ",
    );
    let turn = project.turn(
        "mkdir -p doc/a/b sub/build logs
        for f in a.log keep.log top sub/top sub/a.log sub/local local build/new sub/build/x private \
            x.swp doc/a/b/c.pdf doc/c.txt '#hash' 'space ' forced.log build/forced logs/1.log; do
            echo $f >> \"$f\"; done",
    );
    let files = project.changeset(&turn.await).await.files;
    let ours = Vec::from_iter(files.iter().map(|file| file.path.as_str()));
    let gits = project.sh("git ls-files -m -o --exclude-standard | LC_ALL=C sort");
    assert_eq!(ours, Vec::from_iter(gits.lines()));
    assert_eq!(ours.len(), 7);
}

#[tokio::test]
async fn a_change_to_any_source_of_ignore_rules_is_noticed_in_a_folder_that_is_otherwise_the_same()
{
    let project = Project::repository("mkdir a; echo 0 > .gitignore; echo > ../excludes");
    project.sh("touch a/0 a/1 a/2 a/3");
    let steps = [
        ("git add -f a/0", "0 1 2 3"),
        ("echo 1 >> .gitignore", "0 2 3"),
        ("echo 2 >> .git/info/exclude", "0 3"),
        ("echo 3 >> ../excludes; git config core.excludesFile $PWD/../excludes", "0"),
        ("echo > ../excludes", "0 3"),
    ];
    for (step, captured) in steps {
        project.let_stamps_settle();
        project.capture().await;
        project.sh(step);
        project.let_stamps_settle();
        let turn = project.turn("for f in a/*; do echo x >> $f; done").await;
        let expected = Vec::from_iter(captured.split(' ').map(|name| format!("modified a/{name}")));
        assert_eq!(project.changes(&turn).await, expected.join(", "), "after {step}");
    }
}

#[tokio::test]
async fn a_subfolder_has_its_repositorys_rules_and_its_undo_stays_inside_it() {
    let mut project = Project::repository("mkdir sub; echo /sub/*.o > .gitignore; touch sub/a top");
    project.folder.push("sub");
    let turn = project.turn("echo x | tee a b.o ../top").await;
    assert_eq!(project.changes(&turn).await, "modified a");
    project.undo(&turn).await.unwrap();
    assert_eq!(project.sh("cat a b.o ../top"), "x\nx\n");
}

#[tokio::test]
async fn a_folder_that_the_repository_around_it_ignores_is_a_plain_folder() {
    let mut project = Project::repository("mkdir notes; echo '*' > .gitignore");
    project.folder.push("notes");
    assert_eq!(project.changes(&project.turn("touch a").await).await, "added a");
}

#[tokio::test]
async fn submodules_nested_repositories_and_linked_worktrees_are_captured_and_undone() {
    let project = Project::repository(
        "git init -q ../library; (cd ../library; echo '*.o' > .gitignore; echo 1 > f; git add .; git commit -qm a)
        git -c protocol.file.allow=always submodule -q add ../library module",
    );
    project
        .sh("git init -q unborn; echo 1 > unborn/f; git worktree add -q linked; echo 1 > linked/f");
    let before = project.contents();

    let turn = project.turn("echo 2 | tee module/f unborn/f linked/f module/x.o").await;
    assert_eq!(
        project.changes(&turn).await,
        "modified linked/f, modified module/f, modified unborn/f"
    );
    project.undo(&turn).await.unwrap();
    project.sh("rm module/x.o");
    assert_eq!(project.contents(), before);
}

#[tokio::test]
async fn a_sparse_checkout_is_captured_as_it_is_on_disk() {
    let project = Project::repository("mkdir in out; touch in/a out/a; echo o > .gitignore");
    project.sh("git sparse-checkout set --sparse-index in; touch in/o");
    let turn = project.turn("echo x > in/a").await;
    assert_eq!(project.changes(&turn).await, "modified in/a");
    project.undo(&turn).await.unwrap();
    assert_eq!(project.sh("git status --porcelain; ls"), "in\n");
}

#[tokio::test]
async fn what_is_past_a_limit_is_listed_and_never_taken_for_added_or_deleted() {
    let mut project = Project::plain("echo small > grows; seq 1000 > shrinks; mkfifo pipe");
    project.settings.max_file_size = 1000;
    project.settings.max_size = 20_000;
    let turn = project.turn(
        "seq 1000 > grows; echo small > shrinks; mkdir -p data/raw; echo kept > data/notes
        for n in $(seq 20); do seq 200 > data/raw/$n; done",
    );
    let turn = turn.await;
    assert_eq!(project.changes(&turn).await, "added data/notes");
    assert_eq!(project.skipped(&turn).await, ["data/raw", "grows", "pipe", "shrinks"]);

    project.undo(&turn).await.unwrap();
    assert_eq!(project.sh("cat shrinks; wc -l < grows; ls data"), "small\n1000\nraw\n");
}

#[tokio::test]
async fn the_root_a_home_and_downbeats_own_folder_are_declined() {
    let project = Project::plain("");
    let own = project.scratch.path().join("home");
    for folder in ["/".into(), std::env::home_dir().unwrap(), own] {
        let capture = project.snapshots.capture(folder.to_str().unwrap(), &project.settings);
        let error = capture.await.unwrap_err();
        assert!(error.message.starts_with("no snapshot is taken of"), "{error}");
    }
    assert!(!project.store().exists());
}

#[tokio::test]
async fn downbeats_own_folder_is_left_out_of_a_project_that_holds_it() {
    let mut project = Project::plain("");
    project.folder.pop();
    assert_eq!(project.changes(&project.turn("touch home/log work/a").await).await, "added work/a");
}

#[tokio::test]
async fn a_large_folder_that_is_scanned_by_several_threads_misses_nothing() {
    let project =
        Project::plain("for n in $(seq 30); do mkdir $n; (cd $n; touch $(seq 150)); done");
    project.let_stamps_settle();
    let turn = project.turn("echo 1 > 1/1; rm 17/5; echo 2 > 9/new").await;
    assert_eq!(project.changes(&turn).await, "modified 1/1, deleted 17/5, added 9/new");
}
