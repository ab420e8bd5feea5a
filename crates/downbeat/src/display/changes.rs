//! Changes to files: a summary, a list and a patch.

use downbeat_domain::{Changes, FileChange, SkippedPath};

use super::notice;
use crate::terminal::{Table, clean, paint};

/// How many skipped paths are named. The JSON has them all.
const NAMED_SKIPPED: usize = 10;

/// Such as `2 files +10 -3`, or nothing if no file is known to have changed.
pub fn summary(changes: Option<Changes>) -> String {
    changes.filter(|changes| changes.files > 0).map(|it| it.to_string()).unwrap_or_default()
}

pub fn files(files: &[FileChange]) -> Table<3> {
    let row = |file: &FileChange| {
        let from = file.old_path.as_ref().map(|old| format!("{} → ", one_line(old)));
        let lines = match file.binary {
            true => paint::dim("binary"),
            false => {
                let added = paint::green(format!("+{}", file.added));
                format!("{added} {}", paint::red(format!("-{}", file.removed)))
            }
        };
        [file.status.to_string(), from.unwrap_or_default() + &one_line(&file.path), lines]
    };
    Table::new([""; 3], files.iter().map(row))
}

/// A line for each thing that some changes leave out.
pub fn caveats(skipped: &[SkippedPath], warnings: &[String]) -> Vec<String> {
    let named = skipped.iter().take(NAMED_SKIPPED);
    let mut lines =
        Vec::from_iter(named.map(|it| format!("skipped {}", one_line(&it.to_string()))));
    if let more @ 1.. = skipped.len().saturating_sub(NAMED_SKIPPED) {
        lines.push(format!("skipped {more} more, which --json lists"));
    }
    lines.iter().chain(warnings).map(|line| notice(line)).collect()
}

/// A patch in git's colours, without the data of binary files.
pub fn patch(patch: &str) -> String {
    #[derive(PartialEq)]
    enum Part {
        Header,
        Hunks,
        Binary,
    }
    let mut part = Part::Header;
    let mut painted = String::new();
    for line in patch.lines() {
        if line.starts_with("diff --git ") {
            part = Part::Header;
        } else if part == Part::Binary {
            continue;
        } else if line.starts_with("@@ ") {
            part = Part::Hunks;
        } else if line == "GIT binary patch" {
            part = Part::Binary;
        }
        let shown = clean::exact(line);
        painted += &match (&part, line.chars().next()) {
            (Part::Header, _) => paint::bold(shown),
            (Part::Binary, _) => paint::dim("(binary)"),
            (Part::Hunks, Some('@')) => paint::cyan(shown),
            (Part::Hunks, Some('+')) => paint::green(shown),
            (Part::Hunks, Some('-')) => paint::red(shown),
            (Part::Hunks, _) => shown,
        };
        painted.push('\n');
    }
    painted
}

fn one_line(path: &str) -> String {
    clean::exact(path).replace('\n', "\\n")
}
