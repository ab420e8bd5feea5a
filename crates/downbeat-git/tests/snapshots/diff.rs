//! How changes are shown.

use std::fs;

use downbeat_domain::{Changes, LineKind};
use downbeat_ports::Snapshots;

use crate::project::Project;

/// One of each kind of file, and a script that changes each of them.
pub const ODD_FILES: &str = r#"
    seq 50 > moved; echo 1 > gone; echo 1 > script; ln -s gone link; echo 1 > to-link
    printf '\0\1\2' > binary; printf 'caf\351\n' > latin; mkdir folder; echo 2 > folder/a; echo 3 > file
    for name in "$(printf 'new\nline')" "$(printf 'not\377utf')" 'a "b" \c' -dash ':(glob)*' 'git~1' é; do
        echo 1 > "./$name"; done
"#;
pub const ODD_EDITS: &str = r#"
    for name in new?line not*utf a\ * -dash :* git~1 é latin; do echo 2 >> "./$name"; done
    mkdir -p deep/er; mv moved deep/er/moved; rm gone; chmod +x script; ln -sf script link
    ln -sf script to-link; printf '\0\3' > binary; printf x > unended; touch empty
    rm -r folder file; echo 4 > folder; mkdir file; echo 5 > file/b
"#;

#[tokio::test]
async fn git_apply_takes_the_patch_of_every_kind_of_change() {
    let project = Project::plain(ODD_FILES);
    project.sh("cp -a . ../copy");
    let turn = project.turn(ODD_EDITS).await;
    let patch = project.snapshots.patch(&[turn], &[]).await.unwrap();
    fs::write(project.scratch.path().join("patch"), patch).unwrap();

    let mut copy = Project::plain("");
    copy.folder = project.scratch.path().join("copy");
    copy.sh("git -c core.protectNTFS=false apply ../patch");
    assert_eq!(copy.contents(), project.contents());
}

#[tokio::test]
async fn each_file_has_its_own_status_counts_and_hunks() {
    let project = Project::plain(ODD_FILES);
    let files = project.changeset(&project.turn(ODD_EDITS).await).await.files;
    let file = |path: &str| files.iter().find(|file| file.path == path).unwrap();
    let lines = |path| {
        let lines = file(path).hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
        Vec::from_iter(lines.map(|line| (line.old, line.new, line.text.as_str(), line.no_newline)))
    };
    assert_eq!(file("deep/er/moved").old_path.as_deref(), Some("moved"));
    assert_eq!(file("script").new_mode.as_deref(), Some("100755"));
    assert!(file("binary").binary && lines("binary").is_empty());
    assert_eq!(lines("to-link"), [(Some(1), None, "1", false), (None, Some(1), "script", true)]);
    assert_eq!(lines("unended"), [(None, Some(1), "x", true)]);
    for path in ["new\nline", "not\u{fffd}utf", "a \"b\" \\c", ":(glob)*", "é"] {
        assert_eq!(lines(path), [(Some(1), Some(1), "1", false), (None, Some(2), "2", false)]);
        assert_eq!((file(path).added, file(path).removed), (1, 0));
    }
}

#[tokio::test]
async fn the_first_and_last_of_2500_lines_are_two_small_hunks() {
    let project = Project::plain("seq 2500 > a");
    let turn = project.turn("(echo first; seq 2 2499; echo last) > a").await;
    let files = project.changeset(&turn).await.files;
    assert_eq!(Changes::of(&files).to_string(), "1 file +2 -2");
    let hunks = files[0].hunks.as_ref().unwrap();
    assert_eq!(Vec::from_iter(hunks.iter().map(|hunk| hunk.new_start)), [1, 2497]);
    let last = hunks[1].lines.last().unwrap();
    assert_eq!((last.kind, last.new), (LineKind::Added, Some(2500)));
}

#[tokio::test]
async fn a_file_with_too_many_lines_is_cut_and_the_next_is_whole() {
    let project = Project::plain("");
    let files = project.changeset(&project.turn("seq 30000 > a; echo 1 > b").await).await.files;
    assert_eq!((files[0].truncated, files[0].added), (true, 30_000));
    assert_eq!((files[1].truncated, files[1].hunks.as_ref().unwrap()[0].lines.len()), (false, 1));
}

#[tokio::test]
async fn several_turns_are_shown_without_what_the_user_did_between_them() {
    let project = Project::plain("seq 30 > a");
    let first = project.turn("sed -i 's/^1$/first/' a; touch passing").await;
    project.sh("sed -i 's/^15$/user/' a; touch mine");
    let second = project.turn("sed -i 's/^30$/second/' a; rm passing").await;

    let patch = project.snapshots.patch(&[first, second], &[]).await.unwrap();
    fs::write(project.scratch.path().join("patch"), patch).unwrap();
    assert_eq!(project.sh("grep -c '^diff' ../patch"), "1\n");
    assert_eq!(project.sh("grep '^[-+][^-+]' ../patch"), "-1\n+first\n-30\n+second\n");
}

#[tokio::test]
async fn a_path_selects_what_is_below_it_and_both_names_of_a_rename() {
    let project = Project::plain("mkdir src; seq 9 > old");
    let turn = [project.turn("echo 1 > src/a; echo 2 > src2; mv old new").await];
    for (path, expected) in [("src", "added src/a"), ("new", "renamed new"), ("old", "renamed new")]
    {
        let found = project.snapshots.compare(&turn, &[path.into()], false).await.unwrap().files;
        let found = Vec::from_iter(found.iter().map(|it| format!("{} {}", it.status, it.path)));
        assert_eq!(found, [expected]);
    }
}
