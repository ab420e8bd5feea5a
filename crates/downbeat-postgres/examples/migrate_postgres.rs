//! Lists the migrations of the store in `DOWNBEAT_STORE`. Given `apply`, it first applies them.

use std::env;
use std::error::Error;
use std::process::ExitCode;

use downbeat_postgres::Address;

fn main() -> ExitCode {
    migrate().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| 0.into())
}

fn migrate() -> Result<(), Box<dyn Error>> {
    let url = env::var("DOWNBEAT_STORE").or(Err("set DOWNBEAT_STORE to a postgres:// URL"))?;
    let address: Address = url.parse()?;
    if env::args().any(|argument| argument == "apply") {
        downbeat_postgres::migrate(&address)?;
    }
    for migration in downbeat_postgres::check(&address)?.migrations {
        println!("{migration}");
    }
    Ok(())
}
