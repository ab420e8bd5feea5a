//! A keeper's reports on disk. Everything here blocks, but for [`ReadPosition::read_if_cached`].
//!
//! The spool is a series of files, each named by the number of its first report, with one report on
//! each line. Reports that are damaged or missing are read as one [`Report::Lost`], so those around
//! them keep their numbers. The last file is never deleted, so the spool knows how far it has got.
//!
//! Nothing is synced: the spool is there for a process that dies, and a machine that dies takes
//! the agent with it.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use downbeat_domain::{NumberedReport, Report};

use super::folder::{Folder, if_present};
use super::spool_line;
use crate::limits;

const CACHED_READ_BYTES: usize = 8 << 10;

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
    let bytes = fs::read(path(folder, first))?;
    let (mut sound, mut damaged_since) = (first - 1, 0);
    for line in bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
        let possible = sound + 1..first + bytes.len() as u64;
        match spool_line::decode(line).filter(|report| possible.contains(&report.number)) {
            Some(report) => (sound, damaged_since) = (report.number, 0),
            None => damaged_since += 1,
        }
    }
    Ok(sound + damaged_since)
}

/// What stands in for the reports from `first` to `last`.
pub fn lost(first: u64, last: u64) -> NumberedReport {
    NumberedReport::new(first, crate::now(), Report::Lost { through: last })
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
        reports.iter().try_for_each(|report| spool_line::encode(report, &mut lines))?;
        let Some((_, size)) = self.segments.back_mut() else { return Ok(()) };
        self.file.write_all_at(&lines, *size)?;
        *size += lines.len() as u64;
        self.last += reports.len() as u64;
        if *size >= limits::SEGMENT_BYTES
            && let Err(error) = self.start_file()
        {
            crate::complain(format_args!(
                "cannot start a new spool file, so the last one grows: {error}"
            ));
        }
        Ok(())
    }

    /// Has the next report go into a new file.
    pub fn start_file(&mut self) -> io::Result<()> {
        let first = self.last + 1;
        self.file = File::create(path(&self.folder, first))?;
        self.segments.pop_back_if(|(empty, _)| *empty == first);
        self.segments.push_back((first, 0));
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
#[derive(Debug, Default)]
pub struct ReadPosition {
    segment: u64,
    offset: u64,
    number: u64,
    /// The file of `segment`, once it has been read.
    file: Option<File>,
}

impl ReadPosition {
    /// All the reports above `after` up to `last`, if they are next, few, sound and in memory.
    ///
    /// That is how it is for a reader that keeps up, which thus needs no other thread.
    pub fn read_if_cached(&mut self, after: u64, last: u64) -> Option<Vec<NumberedReport>> {
        let file = self.file.as_ref().filter(|_| self.number == after + 1 && after < last)?;
        let mut bytes = [0; CACHED_READ_BYTES];
        let length = read_without_waiting(file, &mut bytes, self.offset)?;
        let bytes = bytes.get(..length).filter(|_| length < CACHED_READ_BYTES)?;
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let mut offset = self.offset;
        let batch = (self.number..=last).map(|number| {
            let line = lines.next()?;
            offset += line.len() as u64;
            spool_line::decode(line).filter(|report| report.number == number)
        });
        let batch = batch.collect::<Option<_>>()?;
        (self.offset, self.number) = (offset, last + 1);
        Some(batch)
    }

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
            *self = Self { segment, offset: 0, number: segment, file: None };
        }
        Ok((wanted, segments.get(index).copied()))
    }

    /// Reads a batch of the reports from `wanted` to `last`, and moves past them. `None` means
    /// that the file is not there.
    fn read_on(
        &mut self,
        folder: &Path,
        mut wanted: u64,
        last: u64,
    ) -> io::Result<Option<Vec<NumberedReport>>> {
        let Some(file) = if_present(File::open(path(folder, self.segment)))? else {
            return Ok(None);
        };
        let mut file = BufReader::new(file);
        let mut offset = file.seek(SeekFrom::Start(self.offset))?;
        let (mut batch, mut bytes, mut line) = (Vec::new(), 0, Vec::new());
        while wanted <= last && batch.len() < limits::BATCH_REPORTS && bytes < limits::BATCH_BYTES {
            line.clear();
            if file.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            offset += line.len() as u64;
            let is_ahead = |report: &NumberedReport| (self.number..=last).contains(&report.number);
            let Some(report) = spool_line::decode(&line).filter(is_ahead) else { continue };
            (self.offset, self.number) = (offset, report.number + 1);
            if report.number >= wanted {
                batch.extend((report.number > wanted).then(|| lost(wanted, report.number - 1)));
                batch.push(report);
                bytes += line.len();
                wanted = self.number;
            }
        }
        self.file = self.is_inside_a_file().then(|| file.into_inner());
        Ok(Some(batch))
    }
}

#[cfg(target_os = "linux")]
fn read_without_waiting(file: &File, bytes: &mut [u8], offset: u64) -> Option<usize> {
    use rustix::io::{IoSliceMut, ReadWriteFlags, preadv2};

    preadv2(file, &mut [IoSliceMut::new(bytes)], offset, ReadWriteFlags::NOWAIT).ok()
}

#[cfg(not(target_os = "linux"))]
fn read_without_waiting(_: &File, _: &mut [u8], _: u64) -> Option<usize> {
    None
}

/// A batch of the reports above `after`, up to `last`, and at most to the end of one file.
pub fn read(
    folder: &Path,
    position: &mut ReadPosition,
    after: u64,
    last: u64,
) -> io::Result<Vec<NumberedReport>> {
    // A reader that wants just the next one need not list the files for it.
    let is_next = position.is_inside_a_file() && (position.number, last) == (after + 1, after + 1);
    if is_next
        && let Some(batch) = position.read_on(folder, last, last)?.filter(|it| !it.is_empty())
    {
        return Ok(batch);
    }
    let mut missing_file = None;
    loop {
        let (wanted, next_file) = position.find(folder, after + 1)?;
        let last = next_file.map_or(last, |next| last.min(next - 1));
        match position.read_on(folder, wanted, last)? {
            Some(batch) if !batch.is_empty() || wanted > last => return Ok(batch),
            // Another reader may have acknowledged the file away just now.
            None if missing_file.replace(position.segment) != Some(position.segment) => {}
            // Nothing is lost if all of the folder has only moved.
            None if Folder(folder.to_owned()).is_deleted() => {
                return Err(io::ErrorKind::NotFound.into());
            }
            _ => return Ok(Vec::from_iter((wanted <= last).then(|| lost(wanted, last)))),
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
    #[cfg(target_os = "linux")]
    fn a_read_from_memory_gives_all_that_was_asked_or_leaves_it_to_the_next_read() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, mut position) =
            (Writer::create(folder.path(), 0).unwrap(), ReadPosition::default());
        writer.append(&[report(1, 1), report(2, 1), report(3, 1), report(4, 1)]).unwrap();
        assert_eq!(position.read_if_cached(0, 1), None);
        assert_eq!(read(folder.path(), &mut position, 0, 1).unwrap(), [report(1, 1)]);
        // Some file systems never can.
        let file = position.file.as_ref().unwrap();
        let can_read = read_without_waiting(file, &mut [0], 0).is_some();

        assert_eq!(position.read_if_cached(2, 3), None, "it is not the next");
        assert_eq!(position.read_if_cached(1, 5), None, "one is missing");
        let both = vec![report(2, 1), report(3, 1)];
        assert_eq!(position.read_if_cached(1, 3), can_read.then_some(both));
        writer.append(&[report(5, CACHED_READ_BYTES)]).unwrap();
        assert_eq!(position.read_if_cached(3, 5), None, "it is too much");
        assert_eq!(read(folder.path(), &mut position, 3, 5).unwrap().len(), 2);
    }

    /// The numbers that each report of a spool with `content` stands for, and whether it is lost.
    fn read_back(content: &[u8]) -> Vec<(u64, u64, bool)> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(path(folder.path(), 1), content).unwrap();
        let last = last(folder.path()).unwrap();
        let batch = read(folder.path(), &mut ReadPosition::default(), 0, last).unwrap();
        let is_lost = |it: &NumberedReport| matches!(it.report, Report::Lost { .. });
        batch.iter().map(|it| (it.number, it.last_number(), is_lost(it))).collect()
    }

    #[test]
    fn a_spool_with_no_checksums_is_read_and_its_torn_tail_is_left_out() {
        let line = |number| serde_json::to_string(&report(number, 1)).unwrap();
        let content = format!("{}\n{{\"future\":1}}\n{}\n{}", line(1), line(3), &line(4)[..20]);
        assert_eq!(read_back(content.as_bytes()), [(1, 1, false), (2, 2, true), (3, 3, false)]);
    }

    #[test]
    fn damage_that_joins_lines_or_leaves_valid_json_is_one_gap_between_the_right_numbers() {
        let mut sound = Vec::new();
        (1..=5).for_each(|number| spool_line::encode(&report(number, 9), &mut sound).unwrap());
        let line = sound.len() / 5;

        let mut zeroed = sound.clone();
        zeroed[line + 5..3 * line + 5].fill(0);
        assert_eq!(read_back(&zeroed), [(1, 1, false), (2, 4, true), (5, 5, false)]);

        let mut altered = sound;
        altered[4 * line - 8] = b'y';
        assert!(serde_json::from_slice::<NumberedReport>(&altered[3 * line..4 * line]).is_ok());
        assert_eq!(read_back(&altered)[3..], [(4, 4, true), (5, 5, false)]);
    }
}
