//! Lists the migrations of the store in `DOWNBEAT_STORE`. Given `apply`, it first applies them.

use std::env;
use std::error::Error;
use std::process::ExitCode;

use downbeat_sqlite::{SqliteStore, migration_status};

fn main() -> ExitCode {
    migrate().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| 0.into())
}

fn migrate() -> Result<(), Box<dyn Error>> {
    let path = env::var_os("DOWNBEAT_STORE").ok_or("set DOWNBEAT_STORE to the store's file")?;
    if env::args().any(|argument| argument == "apply") {
        SqliteStore::open(&path)?;
    }
    for migration in migration_status(&path)? {
        println!("{migration}");
    }
    Ok(())
}
