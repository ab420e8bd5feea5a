//! The same random commands give the same replies, rows and events on SQLite as in memory.
//!
//! `DOWNBEAT_SEEDS=1000` runs more of them.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

mod commands;

use std::collections::BTreeSet;
use std::sync::Arc;

use downbeat_conformance::TestStore;
use downbeat_domain::Cursor;
use downbeat_memory::MemoryStore;
use downbeat_tests::{Contents, SqliteFile};
use fastrand::Rng;

const COMMANDS: usize = 400;

#[test]
fn sqlite_and_memory_agree_on_random_commands() {
    let seeds = std::env::var("DOWNBEAT_SEEDS").map_or(10, |count| count.parse().unwrap());
    let mut accepted = BTreeSet::new();
    for seed in 0..seeds {
        let (file, mut rng, mut now) = (SqliteFile::default(), Rng::with_seed(seed), 10_000);
        let (memory, mut sqlite) =
            (TestStore::new(Arc::new(MemoryStore::new())), TestStore::open(&file));
        for step in 1..=COMMANDS {
            now += rng.i64(-200..1000);
            let (name, command) = commands::random(&mut rng);
            let [expected, got] = [&memory, &sqlite]
                .map(|store| store.at(now).write(&command, |tx, command| command(tx)));
            assert_eq!(got, expected, "seed {seed}, step {step}: {name}");
            accepted.extend(got.is_ok_and(|reply| reply.is_some()).then_some(name));

            if step % 100 == 0 {
                drop(sqlite);
                sqlite = TestStore::open(&file);
                let [expected, got] = [&memory, &sqlite].map(Contents::of);
                assert_eq!(got, expected, "seed {seed}, step {step}");
                assert_eq!(sqlite.head(), memory.head(), "seed {seed}, step {step}");
            }
        }
        assert!(memory.head() > Cursor(COMMANDS as u64 / 2), "seed {seed} did too little");
    }
    let never: Vec<_> = commands::names().filter(|name| !accepted.contains(name)).collect();
    assert!(never.is_empty(), "these were never accepted: {never:?}");
}
