//! Taking changes back, in a folder where others have worked since.

use downbeat_domain::Selection;
use downbeat_ports::Snapshots;

use crate::diff::{ODD_EDITS, ODD_FILES};
use crate::project::Project;

#[tokio::test]
async fn every_kind_of_change_is_undone_and_redone_exactly() {
    let project = Project::plain(ODD_FILES);
    project.sh("mkdir hollow; echo key > secret; chmod 600 secret; chmod 664 latin");
    let before = project.contents();
    let turn = project.turn(&format!("{ODD_EDITS}\nrm secret; touch hollow/x")).await;
    let after = project.contents();

    let undo = project.undo(&turn).await.unwrap();
    assert_eq!(project.contents(), before);
    project.undo(&undo).await.unwrap();
    assert_eq!(project.contents(), after);
}

#[tokio::test]
async fn what_the_user_and_other_sessions_did_since_is_kept() {
    let project = Project::plain("seq 20 > a; echo 1 > b");
    let turn = project.turn("sed -i 's/^2$/agent/' a; mkdir new; touch new/agent").await;
    project.sh("sed -i 's/^19$/user/' a; chmod +x a; touch new/user");
    project.turn("echo other > b").await;

    project.undo(&turn).await.unwrap();
    assert_eq!(project.sh("sed -n '2p;19p' a; cat b; ls new; test -x a"), "2\nuser\nother\nuser\n");
}

#[tokio::test]
async fn a_later_edit_that_clashes_is_named() {
    let project = Project::plain(
        r"mkdir dir; for f in line gone was-file dir/f moved; do echo $f > $f; done; printf '\0a' > bin",
    );
    let turn = project.turn(
        r"echo 2 | tee line added hidden moved fine; rm -r gone was-file dir; printf '\0b' > bin",
    );
    let turn = turn.await;
    project.sh(r"echo 3 | tee line added gone dir; mkdir was-file; touch was-file/f; mv moved m");
    project.sh(r"printf '\0c' > bin; echo hidden > .gitignore");

    let clashes = ["added", "bin", "dir/f", "gone", "hidden", "line", "moved", "was-file"];
    assert_eq!(project.undo(&turn).await.unwrap_err(), clashes);
}

#[tokio::test]
async fn files_that_a_turn_stopped_or_began_ignoring_are_neither_deleted_nor_rewritten() {
    let project = Project::repository("printf '.env\ndata/\n' > .gitignore");
    project.sh("echo secret > .env; mkdir data; echo rows > data/db; echo old > notes");
    let turn = project.turn("echo notes > .gitignore; echo new > notes").await;
    assert_eq!(project.changes(&turn).await, "modified .gitignore");
    assert_eq!(project.skipped(&turn).await, [".env", "data", "notes"]);

    project.undo(&turn).await.unwrap();
    assert_eq!(project.sh("cat .env data/db notes"), "secret\nrows\nnew\n");
}

#[tokio::test]
async fn the_index_the_branch_and_later_commits_stay_as_they_are() {
    let project = Project::repository("echo 1 | tee a b");
    let turn = project.turn("echo agent > a; git commit -qam agent").await;
    project
        .sh("git commit -q --allow-empty -m later; echo staged > b; git add b; echo unstaged > b");
    let state = "git rev-parse HEAD; cksum .git/index; cat b";
    let before = project.sh(state);

    project.undo(&turn).await.unwrap();
    assert_eq!(project.sh(state), before);
    assert_eq!(project.sh("cat a"), "1\n");
}

#[tokio::test]
async fn some_paths_can_be_undone_and_the_rest_later() {
    let project = Project::plain("seq 9 > old");
    let mut selection = Selection::from(project.turn("mv old new; echo 1 > a").await);
    selection.only = vec!["new".into()];
    let plan = project.plan(&[selection.clone()]).await;
    assert_eq!((plan.selected, plan.remaining, &plan.implied[..]), (2, 1, &["old".to_owned()][..]));
    assert_eq!(project.changes(&plan.span).await, "renamed old");

    selection.only.clear();
    selection.except = vec!["new".into(), "old".into()];
    assert_eq!(project.changes(&project.plan(&[selection]).await.span).await, "deleted a");
}

#[tokio::test]
async fn a_repeat_finishes_an_undo_that_was_cut_short_and_keeps_what_was_edited_meanwhile() {
    let project = Project::plain("for f in a b c d; do seq 20 > $f; done");
    let turn = project.turn("sed -i 's/^1$/agent/' a b c d").await;
    let plan = project.plan(&[turn.into()]).await;
    // It was killed with `a` done and `b` half written. Then the user edited the others.
    project.sh("seq 20 > a; seq 5 > .downbeat-undo.tmp; echo user >> c; sed -i 's/agent/user/' d");

    for _ in 0..2 {
        let left = project.snapshots.apply(project.cwd(), &plan.span, &project.settings).await;
        assert_eq!(Vec::from_iter(left.unwrap().into_iter().map(|it| it.path)), ["d"]);
        assert_eq!(project.sh("head -qn1 a b c d; tail -n1 c"), "1\n1\n1\nuser\nuser\n");
        assert_eq!(project.sh("ls -A"), "a\nb\nc\nd\n");
    }
}

#[tokio::test]
async fn an_undo_that_cannot_write_one_file_puts_the_others_back() {
    let project = Project::plain("mkdir z; echo 1 | tee a z/b");
    let turn = project.turn("echo 2 | tee a z/b new").await;
    let plan = project.plan(&[turn.into()]).await;
    project.sh("mkdir z/.downbeat-undo.tmp");
    let before = project.contents();

    let applied = project.snapshots.apply(project.cwd(), &plan.span, &project.settings).await;
    assert!(applied.unwrap_err().is_refusal());
    assert_eq!(project.contents(), before);
}

#[tokio::test]
async fn an_undo_that_cannot_reach_its_snapshots_does_not_claim_that_nothing_has_changed() {
    let project = Project::plain("echo 1 | tee a b");
    let turn = project.turn("echo 2 | tee a b").await;
    let plan = project.plan(&[turn.into()]).await;
    // It was killed with `a` done.
    project.sh("echo 1 > a; mv ../home/snapshots/objects ../away");
    let apply =
        async || project.snapshots.apply(project.cwd(), &plan.span, &project.settings).await;
    assert!(!apply().await.unwrap_err().is_refusal());

    project.sh("mv ../away ../home/snapshots/objects");
    apply().await.unwrap();
    assert_eq!(project.sh("cat a b"), "1\n1\n");
}

#[tokio::test]
async fn nothing_is_written_through_a_link_that_has_taken_a_folders_place() {
    let project = Project::plain("mkdir dir ../outside; echo 1 > dir/a");
    let turn = project.turn("rm dir/a").await;
    let plan = project.plan(&[turn.into()]).await;
    project.sh("rmdir dir; ln -s ../outside dir");

    let left = project.snapshots.apply(project.cwd(), &plan.span, &project.settings).await.unwrap();
    assert_eq!((left.len(), project.sh("ls -A ../outside")), (1, String::new()));
}
