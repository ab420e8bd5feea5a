//! The project's chores, one module for each command.

mod bench;
mod cargo;
mod check;
mod checkout;
mod migrate;
mod semver;
mod simulate;
mod takeover;
mod test;
mod torture;

use std::process::ExitCode;

use clap::Parser;

/// Downbeat's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    Test(test::Test),
    Check(check::Check),
    Semver(semver::Semver),
    Takeover(takeover::Takeover),
    Bench(bench::Bench),
    Simulate(simulate::Simulate),
    Torture(torture::Torture),
    #[command(subcommand)]
    Migrate(migrate::Migrate),
}

fn main() -> ExitCode {
    let done = match Chore::parse() {
        Chore::Test(test) => test.run(),
        Chore::Check(check) => check.run(),
        Chore::Semver(semver) => semver.run(),
        Chore::Takeover(takeover) => takeover.run(),
        Chore::Bench(bench) => bench.run(),
        Chore::Simulate(simulate) => simulate.run(),
        Chore::Torture(torture) => torture.run(),
        Chore::Migrate(migrate) => migrate.run(),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
