//! An agent and a user edit one folder at random, and turns are undone and redone in any order.
//!
//! Every line that is written is unique, and says who wrote it. `DOWNBEAT_SEEDS` runs more seeds.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use downbeat_domain::Span;
use fastrand::Rng;

use crate::project::Project;

const PATHS: [&str; 8] = ["a", "b", "c", "d", "d/e", "d/f", "d/e/g", "h.log"];
const STEPS: usize = 40;

#[tokio::test]
async fn undo_never_loses_a_byte_of_the_users() {
    let seeds = std::env::var("DOWNBEAT_SEEDS").map_or(5, |count| count.parse().unwrap());
    let mut tally = Tally::default();
    for seed in 0..seeds {
        play(seed, &mut tally).await;
    }
    assert!(tally.undone > seeds && tally.refused > seeds, "too little was tried: {tally:?}");
}

#[derive(Debug, Default)]
struct Tally {
    undone: u64,
    refused: u64,
}

/// A turn or an undo, with the lines that it added and removed.
struct Step {
    span: Span,
    added: Lines,
    removed: Lines,
}

type Lines = BTreeSet<String>;

async fn play(seed: u64, tally: &mut Tally) {
    let project = Project::plain("for f in a b c; do seq -f \"first $f %g\" 30 > $f; done");
    let mut editor =
        Editor { rng: Rng::with_seed(seed), folder: project.folder.clone(), written: 0 };
    let mut steps: Vec<Step> = Vec::new();
    for number in 0..STEPS {
        let at = format!("seed {seed}, step {number}");
        let contents = project.contents();
        let before = lines(&project);
        let span = match editor.rng.u8(0..10) {
            0..3 => {
                editor.edit("user");
                continue;
            }
            choice if choice < 6 || steps.is_empty() => {
                let start = project.capture().await;
                (0..editor.rng.u8(1..4)).for_each(|_| editor.edit("agent"));
                Span::new(start, project.capture().await)
            }
            _ => {
                let step =
                    steps.remove(editor.rng.usize(steps.len().saturating_sub(4)..steps.len()));
                let Ok(undo) = project.undo(&step.span).await else {
                    assert_eq!(project.contents(), contents, "{at}: a refusal changed something");
                    tally.refused += 1;
                    continue;
                };
                tally.undone += 1;
                let after = lines(&project);
                // The user's lines go only with the step that brought them back, which is a redo.
                let lost = Vec::from_iter(before.difference(&after));
                assert!(lost.iter().all(|line| step.added.contains(*line)), "{at}: lost {lost:?}");
                let new = Vec::from_iter(after.difference(&before));
                assert!(new.iter().all(|line| step.removed.contains(*line)), "{at}: made {new:?}");
                // What the undo replaced can be brought back exactly.
                if editor.rng.bool() {
                    project.undo(&undo).await.unwrap_or_else(|clash| panic!("{at}: {clash:?}"));
                    assert_eq!(lines(&project), before, "{at}: a redo differs");
                    continue;
                }
                undo
            }
        };
        let after = lines(&project);
        steps.push(Step { span, added: &after - &before, removed: &before - &after });
    }
}

/// Each line of each file, with the file's path.
fn lines(project: &Project) -> Lines {
    let mut all = Lines::new();
    for (path, (_, bytes)) in project.contents() {
        let text = String::from_utf8_lossy(&bytes);
        all.extend(text.lines().map(|line| format!("{}: {line}", path.display())));
    }
    all
}

struct Editor {
    rng: Rng,
    folder: PathBuf,
    written: u32,
}

impl Editor {
    /// An edit that the folder's shape does not allow, such as a file below a file, does nothing.
    fn edit(&mut self, who: &str) {
        self.written += 1;
        let line = format!("{who} {}", self.written);
        let path = self.path();
        let _ = fs::create_dir_all(path.parent().unwrap());
        let _ = match self.rng.u8(0..14) {
            0 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
            1 => fs::rename(&path, self.path()),
            2 => std::os::unix::fs::symlink(line, &path),
            3 => {
                let pattern = self.rng.choice(["*.log", "d/", "b", "none"]).unwrap();
                fs::write(self.folder.join(".gitignore"), format!("{pattern}\n# {line}\n"))
            }
            _ if path.is_symlink() => Ok(()),
            kind => {
                let text = fs::read_to_string(&path).unwrap_or_default();
                let mut lines = Vec::from_iter(text.lines().map(|line| format!("{line}\n")));
                let place = self.rng.usize(0..=lines.len());
                let replaced = place..lines.len().min(place + usize::from(kind % 2));
                let end = if kind == 4 { "\0\n" } else { "\n" };
                lines.splice(replaced, [line + end]);
                fs::write(&path, lines.concat())
            }
        };
    }

    fn path(&mut self) -> PathBuf {
        self.folder.join(self.rng.choice(PATHS).unwrap())
    }
}
