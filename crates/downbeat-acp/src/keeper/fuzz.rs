//! The spool and the protocol, when their bytes are torn or damaged.

use std::fs;
use std::path::Path;

use downbeat_domain::{NumberedReport, Report, Timestamp};
use futures_util::FutureExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use super::connection::Connection;
use super::protocol::Message;
use super::serve;
use super::spool::{self, ReadPosition, Writer};
use crate::call::Call;
use crate::lines::{self, Lines};

fn numbered(texts: Vec<String>) -> Vec<NumberedReport> {
    let report = |(number, text)| {
        NumberedReport::new(
            number,
            Timestamp::from_millis(1),
            Report::Diagnostic { turn: None, text },
        )
    };
    (1..).zip(texts).map(report).collect()
}

fn reports() -> impl Strategy<Value = Vec<NumberedReport>> {
    vec(fuzz::text(), 0..12).prop_map(numbered)
}

/// What a writer puts in the first file.
fn spooled(reports: &[NumberedReport]) -> Vec<u8> {
    let folder = TempDir::new().unwrap();
    Writer::create(folder.path(), u64::MAX).unwrap().append(reports).unwrap();
    fs::read(folder.path().join("1.spool")).unwrap()
}

/// What a host finds above `after`, reading batch by batch.
fn read_all(folder: &Path, position: &mut ReadPosition, after: u64) -> Vec<NumberedReport> {
    let (last, mut found) = (spool::last(folder).unwrap(), Vec::<NumberedReport>::new());
    while let next = found.last().map_or(after, NumberedReport::last_number)
        && next < last
    {
        let batch = spool::read(folder, position, next, last).unwrap();
        assert!(!batch.is_empty(), "a reader would ask for ever");
        found.extend(batch);
    }
    found
}

fn read_bytes(bytes: &[u8]) -> Vec<NumberedReport> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("1.spool"), bytes).unwrap();
    read_all(folder.path(), &mut ReadPosition::default(), 0)
}

fn whole_lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")).collect()
}

fn calls() -> Vec<Value> {
    let turn = json!({ "session": "s", "turn": "t" });
    let answer = json!({ "action": "deny", "option": "no", "data": [1], "follow_up": "why" });
    vec![
        json!("environment"),
        json!({ "start": { "Err": { "code": "agent_not_found", "message": "no" } } }),
        json!({ "configure": { "mode": "plan", "model": "small" } }),
        json!({ "prompt": { "operation": "o", "turn": turn, "content": { "text": "hi" }, "preamble": "p" } }),
        json!({ "has_prompt": turn }),
        json!({ "answer": { "operation": "o", "turn": turn, "request": "r", "answer": answer } }),
        json!({ "answer_status": [turn, "r"] }),
        json!({ "cancel": { "operation": "o", "turns": [turn] } }),
        json!({ "stop": "now" }),
        json!("restate"),
        json!({ "acknowledge": 3 }),
    ]
}

fn messages() -> Vec<Value> {
    let messages = [
        Message::Hello { version: 1 },
        Message::Reply { id: 9, result: Ok(json!({ "verdict": "target_absent" })) },
        Message::Reply { id: 9, result: Err(downbeat_ports::RuntimeError::Gone) },
        Message::Spooled(3),
    ];
    messages.iter().map(|message| serde_json::to_value(message).unwrap()).collect()
}

#[test]
fn the_sample_calls_are_valid() {
    for call in calls() {
        serde_json::from_value::<Call>(call).unwrap();
    }
}

proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn a_spool_torn_anywhere_yields_exactly_its_whole_reports(reports in reports(), cut: Index) {
        let bytes = spooled(&reports);
        let left = &bytes[..cut.index(bytes.len() + 1)];
        prop_assert_eq!(read_bytes(left), &reports[..whole_lines(left).len()]);
    }

    #[test]
    fn damage_to_a_spool_costs_only_the_lines_that_it_hits(
        (reports, bytes) in reports().prop_flat_map(|reports| {
            (Just(reports.clone()), fuzz::garbled(Just(spooled(&reports))))
        }),
    ) {
        let (sound, read) = (spooled(&reports), read_bytes(&bytes));
        let (sound, lines) = (whole_lines(&sound), whole_lines(&bytes));
        let numbers = read.iter().flat_map(|report| report.number..=report.last_number());
        prop_assert!(numbers.eq(1..=read.last().map_or(0, NumberedReport::last_number)));
        for read in read.iter().filter(|read| !matches!(read.report, Report::Lost { .. })) {
            prop_assert!(reports.contains(read), "{:?} was never written", read);
        }
        let unharmed = lines.iter().filter_map(|line| sound.iter().position(|sound| sound == line));
        let unharmed: Vec<_> = unharmed.collect();
        if unharmed.is_sorted() {
            prop_assert!(unharmed.iter().all(|&index| read.contains(&reports[index])));
        }
    }

    #[test]
    fn a_spool_of_many_files_holds_all_that_is_not_acknowledged(
        batches in vec((vec(prop_oneof![40 => 0..9_usize, 1 => Just(600 << 10)], 1..5), any::<[Index; 2]>()), 1..8),
    ) {
        let sizes = batches.iter().flat_map(|(sizes, _)| sizes);
        let all = numbered(sizes.map(|&size| "x".repeat(size)).collect());
        let folder = TempDir::new().unwrap();
        let mut writer = Writer::create(folder.path(), u64::MAX).unwrap();
        let (mut position, mut written, mut acknowledged) = (ReadPosition::default(), 0, 0);
        for (sizes, [done, from]) in &batches {
            writer.append(&all[written..][..sizes.len()]).unwrap();
            written += sizes.len();
            acknowledged += done.index(written - acknowledged + 1);
            writer.acknowledge(acknowledged as u64).unwrap();
            let after = acknowledged + from.index(written - acknowledged + 1);
            let read = read_all(folder.path(), &mut position, after as u64);
            prop_assert!(read == all[after..written]);
        }
    }

    #[test]
    fn lines_do_not_depend_on_how_their_bytes_arrive(
        pieces in vec(vec(prop_oneof![Just(b'\n'), any::<u8>(), any::<u8>()], 1..9), 0..9),
        limit in 0..12_usize,
    ) {
        let start: Box<dyn AsyncRead + Unpin> = Box::new(tokio::io::empty());
        let source = pieces.iter().fold(start, |all, piece| Box::new(all.chain(&piece[..])));
        let (mut lines, bytes) = (Lines::new(source, limit), pieces.concat());
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let next = lines.next().now_or_never().unwrap();
            if line.len() > limit {
                prop_assert!(next.is_err());
                return Ok(());
            }
            prop_assert_eq!(next.unwrap(), Some(line));
        }
        prop_assert_eq!(lines.next().now_or_never().unwrap().unwrap(), None);
    }

    #[test]
    fn a_keeper_can_reply_to_any_call_and_reads_one_as_it_was_meant(
        id: u64,
        call in fuzz::damaged(calls()),
    ) {
        let request = serve::decode(json!({ "id": id, "call": call }).to_string().as_bytes()).unwrap();
        prop_assert_eq!(request.id, id);
        if request.call.is_some() {
            let line = lines::encode(&request).unwrap();
            prop_assert_eq!(lines::encode(&serve::decode(&line).unwrap()).unwrap(), line);
        }
    }

    #[test]
    fn a_host_gets_its_reply_whatever_else_a_keeper_sends(noise in vec(fuzz::json_bytes(messages()), 0..8)) {
        let is_reply = |line| matches!(serde_json::from_slice(line), Ok(Message::Reply { id: 0, .. }));
        prop_assume!(!noise.iter().any(|line| is_reply(line)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let reply = runtime.block_on(async {
            let (host, keeper) = tokio::net::UnixStream::pair().unwrap();
            let keep = async {
                let mut keeper = BufReader::new(keeper);
                lines::send(&mut keeper, &Message::Hello { version: 1 }).await?;
                keeper.read_line(&mut String::new()).await?;
                let reply = lines::encode(&Message::Reply { id: 0, result: Ok(json!("it")) })?;
                keeper.write_all(&[noise.join(&b'\n'), reply].join(&b'\n')).await
            };
            let call = async { Connection::open(host.into_std()?).await?.call(&Call::Environment).await };
            tokio::try_join!(keep, call).unwrap().1
        });
        prop_assert_eq!(reply.unwrap(), json!("it"));
    }
}
