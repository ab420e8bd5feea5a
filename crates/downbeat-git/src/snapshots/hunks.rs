//! Reads git's patch into hunks with line numbers.

use bstr::ByteSlice;
use downbeat_domain::{FileChange, Hunk, HunkLine};

/// The most lines that are given for one file.
const LINES_OF_A_FILE: usize = 20_000;
/// The most text that is given for all files together, with [`LINE_BYTES`] more for each line.
const TEXT_BYTES: usize = 32 << 20;
/// About what a line takes in JSON, beside its text.
const LINE_BYTES: usize = 80;

/// Gives each of `files` its hunks from `patch`, which has them in the same order.
pub(super) fn attach(files: &mut [FileChange], patch: &[u8]) {
    let mut lines = patch.split_str("\n").peekable();
    let mut bytes_left = TEXT_BYTES;
    for file in files {
        // A file that became a link has two parts with the same first line.
        let first = lines.next();
        let is_own = |line: &&[u8]| !line.starts_with(b"diff --git ") || Some(*line) == first;
        let mut reader = Reader::default();
        while let Some(line) = lines.next_if(is_own) {
            let size = line.len() + LINE_BYTES;
            if reader.lines == LINES_OF_A_FILE || size > bytes_left {
                file.truncated = true;
            } else if !file.truncated {
                bytes_left -= size;
                reader.read(line);
            }
        }
        file.hunks = Some(reader.hunks);
    }
}

#[derive(Default)]
struct Reader {
    hunks: Vec<Hunk>,
    is_in_hunk: bool,
    /// The numbers of the next line.
    old: u64,
    new: u64,
    lines: usize,
}

impl Reader {
    fn read(&mut self, line: &[u8]) {
        if let Some(hunk) = parse_header(line) {
            self.old = hunk.old_start;
            self.new = hunk.new_start;
            self.is_in_hunk = true;
            return self.hunks.push(hunk);
        }
        let Some(hunk) = self.hunks.last_mut().filter(|_| self.is_in_hunk) else { return };
        let (old, new) = match line.first() {
            Some(b' ') => (Some(self.old), Some(self.new)),
            Some(b'-') => (Some(self.old), None),
            Some(b'+') => (None, Some(self.new)),
            Some(b'\\') => {
                return hunk.lines.last_mut().into_iter().for_each(|last| last.no_newline = true);
            }
            _ => return self.is_in_hunk = false,
        };
        hunk.lines.push(HunkLine::new(old, new, line[1..].to_str_lossy()));
        self.old += u64::from(old.is_some());
        self.new += u64::from(new.is_some());
        self.lines += 1;
    }
}

/// From `@@ -1,3 +1,4 @@ heading`. A length of 1 is left out.
fn parse_header(line: &[u8]) -> Option<Hunk> {
    let line = line.strip_prefix(b"@@ -")?.to_str_lossy();
    let (ranges, heading) = line.split_once(" @@")?;
    let (old, new) = ranges.split_once(" +")?;
    let range = |text: &str| {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse().ok()?, length.parse().ok()?))
    };
    let mut hunk = Hunk::default();
    (hunk.old_start, hunk.old_lines) = range(old)?;
    (hunk.new_start, hunk.new_lines) = range(new)?;
    hunk.heading = heading.trim().to_owned();
    Some(hunk)
}
