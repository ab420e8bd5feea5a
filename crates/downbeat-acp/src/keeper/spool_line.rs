//! One line of a spool: a report as JSON, whose first field is a checksum of the rest.
//!
//! The keepers of release 0.1 write no checksum, so their damage shows only where it breaks the JSON.

use std::io;

use downbeat_domain::{NumberedReport, Report, Timestamp};
use serde::Deserialize;

const OPENING: &[u8] = br#"{"crc":""#;
const UNCHECKED_OPENING: &[u8] = br#"{"number":"#;
/// Eight hexadecimal digits, and the closing quote.
const CHECKSUM_BYTES: usize = 9;

/// Adds the line of `report` to `lines`.
pub fn encode(report: &NumberedReport, lines: &mut Vec<u8>) -> io::Result<()> {
    lines.extend_from_slice(OPENING);
    let rest = lines.len() + CHECKSUM_BYTES;
    lines.resize(rest, 0);
    serde_json::to_writer(&mut *lines, report)?;
    // In place of the report's own brace.
    lines[rest] = b',';
    lines.push(b'\n');
    let checksum = checksum(&lines[rest..]);
    lines[rest - CHECKSUM_BYTES..rest].copy_from_slice(checksum.as_bytes());
    Ok(())
}

/// The report on `line`, unless that is torn or damaged.
pub fn decode(line: &[u8]) -> Option<NumberedReport> {
    #[derive(Deserialize)]
    struct Envelope {
        number: u64,
        at: Timestamp,
    }

    let Some(checked) = line.strip_prefix(OPENING) else {
        let is_whole = line.starts_with(UNCHECKED_OPENING) && line.ends_with(b"\n");
        return serde_json::from_slice(line).ok().filter(|_| is_whole);
    };
    let (found, rest) = checked.split_at_checked(CHECKSUM_BYTES)?;
    if found != checksum(rest).as_bytes() {
        return None;
    }
    // A sound line that cannot be decoded is from a later version.
    let unreadable = |error: serde_json::Error| {
        let Envelope { number, at } = serde_json::from_slice(line).ok()?;
        Some(NumberedReport::new(number, at, Report::Unreadable { reason: error.to_string() }))
    };
    serde_json::from_slice(line).map_or_else(unreadable, Some)
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}\"", crc32fast::hash(bytes))
}
