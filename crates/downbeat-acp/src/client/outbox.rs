//! Numbers a runtime's reports, and holds them until they are acknowledged.

use std::collections::VecDeque;
use std::io;

use downbeat_domain::{NumberedReport, Report};

use super::mask::Mask;
use crate::limits;

#[derive(Default)]
pub struct Outbox {
    /// Each report with its size.
    held: VecDeque<(NumberedReport, usize)>,
    bytes: usize,
    last: u64,
    /// The last report that has been handed out. It and those before it never change.
    last_sent: u64,
    pub mask: Mask,
}

impl Outbox {
    pub fn last(&self) -> u64 {
        self.last
    }

    /// Whether the agent should be left unread until some reports are acknowledged.
    pub fn is_full(&self) -> bool {
        self.bytes >= limits::OUTBOX_BYTES
    }

    pub fn push(&mut self, report: Report) {
        if self.mask.is_empty() {
            return self.add(report);
        }
        self.mask.apply(report).into_iter().for_each(|masked| self.add(masked));
    }

    fn add(&mut self, report: Report) {
        if self.join(&report) {
            return;
        }
        let size = size_of::<NumberedReport>() + size_of_content(&report);
        self.last += 1;
        self.bytes += size;
        self.held.push_back((NumberedReport::new(self.last, crate::now(), report), size));
    }

    /// Appends a chunk to the previous one if that has not been handed out yet. This cuts the
    /// number of reports from a fast agent, and delays no chunk.
    fn join(&mut self, report: &Report) -> bool {
        let Some((last, size)) = self.held.back_mut() else { return false };
        if let Report::Message { turn, update } = report
            && let Report::Message { turn: last_turn, update: last_update } = &mut last.report
            && last.number > self.last_sent
            && (turn, &update.id) == (last_turn, &last_update.id)
            && update.only_appends()
            && last_update.only_appends()
            && *size + update.text.len() <= limits::JOINED_BYTES
        {
            last_update.text.push_str(&update.text);
            *size += update.text.len();
            self.bytes += update.text.len();
            return true;
        }
        false
    }

    /// The first reports above `after` that are not yet acknowledged.
    pub fn batch(&mut self, after: u64) -> Vec<NumberedReport> {
        let start = self.held.partition_point(|(report, _)| report.number <= after);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (report, size) in self.held.range(start..).take(limits::BATCH_REPORTS) {
            self.last_sent = self.last_sent.max(report.number);
            batch.push(report.clone());
            bytes += size;
            if bytes >= limits::BATCH_BYTES {
                break;
            }
        }
        batch
    }

    /// The reports that it holds, oldest first.
    pub fn into_reports(self) -> impl Iterator<Item = Report> {
        self.held.into_iter().map(|(numbered, _)| numbered.report)
    }

    pub fn acknowledge(&mut self, number: u64) {
        while let Some((_, size)) = self.held.pop_front_if(|(report, _)| report.number <= number) {
            self.bytes -= size;
        }
    }
}

fn size_of_content(report: &Report) -> usize {
    struct Counter(usize);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    match report {
        Report::Message { update, .. } if update.only_appends() => update.text.len(),
        _ => {
            let mut counter = Counter(0);
            serde_json::to_writer(&mut counter, report).map_or(0, |()| counter.0)
        }
    }
}
