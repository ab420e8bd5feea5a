//! `store copy`.

use anyhow::Result;
use downbeat_postgres::Address;
use downbeat_sqlite::Snapshot;
use serde_json::json;

use super::Context;
use crate::display::units;
use crate::exit::{Exit, Refusal};
use crate::settings::Settings;
use crate::terminal::clean;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the whole record from SQLite to an empty PostgreSQL, and check it row for row
    #[command(after_help = "Example:\n  downbeat store copy --to postgres://db.example/downbeat")]
    Copy {
        /// The database, as `psql` takes it
        #[arg(long, value_name = "URL")]
        to: String,
    },
}

pub async fn store(context: &Context, Command::Copy { to }: Command) -> Result<Exit> {
    let address: Address = to.parse()?;
    if context.store.is_some() {
        let message =
            "this copies the home's own SQLite store; leave out --store and DOWNBEAT_STORE";
        return Err(Refusal::invalid(message).into());
    }
    let node = Settings::load(&context.home)?.node_name()?;
    let file = context.home.store_file();
    if file.exists() {
        // A daemon migrates the store, and records what its agents have done while none ran.
        context.daemon().ensure().await?;
    }
    let (target, owner) = (address.clone(), node.clone());
    let copy = move || {
        let source = Snapshot::open(file)?;
        source.query(|store| store.check_can_be_copied())?;
        downbeat_postgres::load(&target, &source, &owner)
    };
    let rows = tokio::task::spawn_blocking(copy).await??.rows;
    context.print(&json!({ "to": address.to_string(), "node": node, "rows": rows }), || {
        let count = |count: u64, noun| units::count(count.try_into().unwrap_or(usize::MAX), noun);
        format!(
            "copied {} to {}, and checked all {}\n\
             to use it as the node {}, run `downbeat daemon stop` and set DOWNBEAT_STORE to that URL",
            count(rows.get("sessions").copied().unwrap_or(0), "session"),
            clean::line(&address.to_string()),
            count(rows.values().sum(), "row"),
            clean::line(node.as_str()),
        )
    })
}
