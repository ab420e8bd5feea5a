//! A keeper's reports on disk. Everything here blocks.
//!
//! The spool is a series of files, each named by the number of its first report, with one report on
//! each line. A report's number follows from its place, so a damaged one still has it. The last
//! file is never deleted, so the spool always knows how far it has got.
//!
//! Nothing is synced: the spool is there for a process that dies, and a machine that dies takes
//! the agent with it.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use downbeat_domain::{NumberedReport, Report};

use super::folder::if_present;
use crate::limits;

fn path(folder: &Path, first: u64) -> PathBuf {
    folder.join(format!("{first}.spool"))
}

/// The first number of each file, in order.
fn segments(folder: &Path) -> io::Result<Vec<u64>> {
    let mut firsts = Vec::new();
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let name = entry?.file_name();
        let first = name.to_str().and_then(|name| name.strip_suffix(".spool")?.parse::<u64>().ok());
        firsts.extend(first.filter(|&first| first > 0));
    }
    firsts.sort_unstable();
    Ok(firsts)
}

/// The number of the last whole report. A torn one was never announced, and does not count.
pub fn last(folder: &Path) -> io::Result<u64> {
    let Some(&first) = segments(folder)?.last() else { return Ok(0) };
    let lines = fs::read(path(folder, first))?.iter().filter(|&&byte| byte == b'\n').count();
    Ok(first - 1 + lines as u64)
}

pub struct Writer {
    folder: PathBuf,
    /// The first number and the size of each file.
    segments: VecDeque<(u64, u64)>,
    file: File,
    last: u64,
    limit: u64,
}

impl Writer {
    pub fn create(folder: &Path, limit: u64) -> io::Result<Self> {
        let file = File::create(path(folder, 1))?;
        Ok(Self { folder: folder.to_owned(), segments: [(1, 0)].into(), file, last: 0, limit })
    }

    /// With one file it is never full, since no acknowledgement could make room.
    pub fn is_full(&self) -> bool {
        let bytes: u64 = self.segments.iter().map(|(_, size)| size).sum();
        bytes >= self.limit && self.segments.len() > 1
    }

    /// Appends `reports`. After an error, the same call writes the same bytes in the same place.
    pub fn append(&mut self, reports: &[NumberedReport]) -> io::Result<()> {
        let mut lines = Vec::new();
        for report in reports {
            serde_json::to_writer(&mut lines, report)?;
            lines.push(b'\n');
        }
        let Some((_, size)) = self.segments.back_mut() else { return Ok(()) };
        self.file.write_all_at(&lines, *size)?;
        *size += lines.len() as u64;
        self.last += reports.len() as u64;
        if *size >= limits::SEGMENT_BYTES {
            match File::create(path(&self.folder, self.last + 1)) {
                Ok(file) => {
                    self.file = file;
                    self.segments.push_back((self.last + 1, 0));
                }
                Err(error) => crate::complain(format_args!(
                    "cannot start a new spool file, so the last one grows: {error}"
                )),
            }
        }
        Ok(())
    }

    /// Deletes the files that hold nothing above `number`.
    pub fn acknowledge(&mut self, number: u64) -> io::Result<()> {
        while let (Some(&(first, _)), Some(&(next, _))) =
            (self.segments.front(), self.segments.get(1))
            && next - 1 <= number
        {
            if_present(fs::remove_file(path(&self.folder, first)))?;
            self.segments.pop_front();
        }
        Ok(())
    }
}

/// Where a report starts. It saves a reader that follows the spool from searching.
#[derive(Debug, Clone, Copy, Default)]
pub struct ReadPosition {
    segment: u64,
    offset: u64,
    number: u64,
}

impl ReadPosition {
    /// Whether an acknowledgement of `number` would free no file, after one of `before`.
    pub fn frees_no_file(&self, number: u64, before: u64) -> bool {
        self.is_inside_a_file() && before + 1 >= self.segment && number < self.number
    }

    /// Whether the next report, when it comes, will be in the same file.
    fn is_inside_a_file(&self) -> bool {
        self.segment > 0 && self.offset < limits::SEGMENT_BYTES
    }

    /// Moves to the file of the first report from `wanted` on that is still there. Returns that
    /// report's number, and the first of the next file.
    fn find(&mut self, folder: &Path, wanted: u64) -> io::Result<(u64, Option<u64>)> {
        let segments = segments(folder)?;
        // What comes before the first file has been acknowledged.
        let wanted = segments.first().map_or(wanted, |&first| first.max(wanted));
        let index = segments.partition_point(|&first| first <= wanted);
        let segment = index.checked_sub(1).map_or(wanted, |index| segments[index]);
        if self.segment != segment || self.number > wanted {
            *self = Self { segment, offset: 0, number: segment };
        }
        Ok((wanted, segments.get(index).copied()))
    }
}

/// A batch of the reports above `after`, up to `last`, and at most to the end of one file.
pub fn read(
    folder: &Path,
    position: &mut ReadPosition,
    after: u64,
    last: u64,
) -> io::Result<Vec<NumberedReport>> {
    // A reader that keeps up wants just the next one, and need not list the files for it.
    let is_next = position.is_inside_a_file() && (position.number, last) == (after + 1, after + 1);
    let mut found = if is_next { (last, None) } else { position.find(folder, after + 1)? };
    let mut file = loop {
        let tried = position.segment;
        let error = match File::open(path(folder, tried)) {
            Ok(file) => break BufReader::new(file),
            Err(error) => error,
        };
        // Another reader may have acknowledged the file away just now.
        found = position.find(folder, after + 1)?;
        if position.segment == tried {
            return Err(error);
        }
    };
    let (wanted, next_file) = found;
    let last = next_file.map_or(last, |next| last.min(next - 1));
    file.seek(SeekFrom::Start(position.offset))?;

    let (mut batch, mut bytes, mut line) = (Vec::new(), 0, Vec::new());
    while position.number <= last
        && batch.len() < limits::BATCH_REPORTS
        && bytes < limits::BATCH_BYTES
    {
        line.clear();
        position.offset += file.read_until(b'\n', &mut line)? as u64;
        if position.number >= wanted {
            batch.push(decode(position.number, &line));
            bytes += line.len();
        }
        position.number += 1;
    }
    Ok(batch)
}

fn decode(number: u64, line: &[u8]) -> NumberedReport {
    match serde_json::from_slice::<NumberedReport>(line) {
        Ok(read) => NumberedReport::new(number, read.at, read.report),
        Err(error) => {
            let report = Report::Unreadable { reason: error.to_string() };
            NumberedReport::new(number, crate::now(), report)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(number: u64, bytes: usize) -> NumberedReport {
        let report = Report::Diagnostic { turn: None, text: "x".repeat(bytes) };
        NumberedReport::new(number, downbeat_domain::Timestamp::from_millis(1), report)
    }

    #[test]
    fn a_file_is_deleted_only_once_all_of_it_is_acknowledged() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(folder.path(), u64::MAX).unwrap();
        writer.append(&[report(1, 1), report(2, limits::SEGMENT_BYTES as usize)]).unwrap();
        writer.append(&[report(3, 1)]).unwrap();
        let numbers = |after| -> Vec<_> {
            let batch = read(folder.path(), &mut ReadPosition::default(), after, 3).unwrap();
            batch.iter().map(|report| report.number).collect()
        };

        writer.acknowledge(1).unwrap();
        assert_eq!((numbers(1), numbers(2)), (vec![2], vec![3]));
        writer.acknowledge(3).unwrap();
        assert_eq!(segments(folder.path()).unwrap(), [3]);
        assert_eq!((numbers(0), last(folder.path()).unwrap()), (vec![3], 3));
    }

    #[test]
    fn a_reader_moves_on_from_a_file_that_another_has_acknowledged_away() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, mut position) =
            (Writer::create(folder.path(), 0).unwrap(), ReadPosition::default());
        writer.append(&[report(1, 1), report(2, limits::SEGMENT_BYTES as usize)]).unwrap();
        writer.append(&[report(3, 1)]).unwrap();
        assert_eq!(read(folder.path(), &mut position, 0, 1).unwrap(), [report(1, 1)]);

        writer.acknowledge(2).unwrap();
        assert_eq!(read(folder.path(), &mut position, 1, 2).unwrap(), []);
        assert_eq!(read(folder.path(), &mut position, 2, 3).unwrap(), [report(3, 1)]);
    }

    #[test]
    fn only_an_acknowledgement_that_frees_no_file_is_spared() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, mut position) =
            (Writer::create(folder.path(), 0).unwrap(), ReadPosition::default());
        assert!(
            !position.frees_no_file(0, 0),
            "a new host does not know what the last one has said"
        );
        let sizes = [1, limits::SEGMENT_BYTES as usize, 1];
        let spared = (1..).zip(sizes).map(|(number, bytes)| {
            writer.append(&[report(number, bytes)]).unwrap();
            assert!(
                read(folder.path(), &mut position, number - 1, number).unwrap()
                    == [report(number, bytes)]
            );
            position.frees_no_file(number, number - 1)
        });
        assert_eq!(Vec::from_iter(spared), [true, false, true]);
        assert!(!position.frees_no_file(3, 1), "the first file is still there");
    }

    #[test]
    fn a_torn_tail_is_left_out_and_a_damaged_entry_keeps_its_number() {
        let folder = tempfile::tempdir().unwrap();
        let line = |number| serde_json::to_string(&report(number, 1)).unwrap();
        let content = format!("{}\n{{\"future\":1}}\n{}\n{}", line(1), line(3), &line(4)[..20]);
        fs::write(path(folder.path(), 1), content).unwrap();

        assert_eq!(last(folder.path()).unwrap(), 3);
        let batch = read(folder.path(), &mut ReadPosition::default(), 0, 3).unwrap();
        assert_eq!((&batch[0], &batch[2], batch.len()), (&report(1, 1), &report(3, 1), 3));
        assert!(matches!(
            batch[1],
            NumberedReport { number: 2, report: Report::Unreadable { .. }, .. }
        ));
    }
}
