//! Plays a range of seeds. `cargo xtask simulate` builds and runs this.

use std::process::ExitCode;

use downbeat_simulation::{Tally, simulate};

/// Sets a broken invariant apart from a failure to build or to run.
const VIOLATED: u8 = 3;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let numbers: Result<Vec<u64>, _> = arguments.iter().map(|text| text.parse()).collect();
    let (first, count, is_traced) = match numbers.as_deref() {
        Ok(&[seed]) => (seed, 1, true),
        Ok(&[first, count]) => (first, count, false),
        _ => {
            eprintln!("usage: downbeat-simulation SEED | FIRST-SEED COUNT");
            return ExitCode::from(2);
        }
    };

    let mut tally = Tally::new();
    for seed in (first..=u64::MAX).take(count.try_into().unwrap_or(usize::MAX)) {
        let mut print = |line| println!("{line}");
        if let Err(violation) = simulate(seed, &mut tally, is_traced.then_some(&mut print)) {
            println!("seed {seed}: {violation}");
            return ExitCode::from(VIOLATED);
        }
    }
    tally.iter().for_each(|(what, times)| println!("{times:>12}  {what}"));
    println!("{count} histories from seed {first} kept every invariant");
    ExitCode::SUCCESS
}
