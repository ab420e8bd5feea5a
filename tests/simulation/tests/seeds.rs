//! The histories that every change must get through.

#![allow(clippy::panic, reason = "a test fails by panic")]

use downbeat_simulation::{Tally, simulate};

fn play(seeds: impl IntoIterator<Item = u64>) -> Tally {
    let mut tally = Tally::new();
    for seed in seeds {
        if let Err(violation) = simulate(seed, &mut tally, None) {
            panic!("{violation}\nto see it happen: cargo xtask simulate --replay {seed}");
        }
    }
    tally
}

#[test]
fn fixed_seeds_keep_every_invariant_and_meet_every_fault() {
    let tally = play(0..100);

    // A simulation in which nothing happens would keep them too.
    let expected = include_str!("expected.txt").lines();
    let missing: Vec<_> = expected.filter(|what| !tally.contains_key(*what)).collect();
    assert!(missing.is_empty(), "no history had {missing:?}");
}

/// An agent's own work that was not seen to stop, a landing and a rewind that meet such work, a
/// landing and a follower whose rows are corrupted, and a clock that goes back before a worktree is made.
#[test]
fn seeds_that_meet_rare_cases_keep_every_invariant() {
    play([783, 1003, 1804, 2891, 3777, 4754, 5095, 13803, 18995]);
}

#[test]
fn a_seed_replays_exactly() {
    let trace_of = |seed| {
        let mut lines = Vec::new();
        simulate(seed, &mut Tally::new(), Some(&mut |line| lines.push(line))).unwrap();
        lines
    };
    for seed in 0..6 {
        let first = trace_of(seed);
        let on_other_thread = std::thread::spawn(move || trace_of(seed)).join().unwrap();
        assert!(first == on_other_thread, "seed {seed} went another way");
    }
    assert!(trace_of(0) != trace_of(1));
}
