//! Durable writes on PostgreSQL, beside `pgbench` on the same server.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use downbeat_domain::NodeId;
use downbeat_ports::Store;
use downbeat_postgres::PostgresStore;
use tokio::runtime::Runtime;

use crate::scratch_home::output;
use crate::table::Rounds;
use crate::writes::load;

const CALLERS: usize = 64;
const PERIOD: Duration = Duration::from_secs(3);

pub fn measure(url: &str, rounds: usize) -> Result<()> {
    let runtime = Runtime::new()?;
    // A branch for each client, or they would wait for each other's rows.
    pgbench(url, &format!("--initialize --quiet --scale {CALLERS}"))?;
    let mut stores: Vec<Arc<dyn Store>> = Vec::new();
    for (nodes, work) in [(1, "1 node"), (3, "3 nodes")] {
        while stores.len() < nodes {
            let node = NodeId::labeled("node", stores.len());
            stores.push(Arc::new(runtime.block_on(PostgresStore::open(url.parse()?, &node))?));
        }
        let writes = || Ok(runtime.block_on(load(&stores, CALLERS, PERIOD))?.rate);
        writes()?;
        let work = format!("Durable writes on PostgreSQL, {CALLERS} callers, {work}");
        Rounds::take(rounds, writes, || tpc_b(url))?.print(&work, "/s");
    }
    Ok(())
}

/// Transactions a second, without the time to connect.
fn tpc_b(url: &str) -> Result<f64> {
    let flags = format!("--no-vacuum --client {CALLERS} --jobs 2 --time {}", PERIOD.as_secs());
    let report = pgbench(url, &flags)?;
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate.context("pgbench gave no rate")?.parse()?)
}

fn pgbench(url: &str, flags: &str) -> Result<String> {
    output(Command::new("pgbench").args(flags.split(' ')).arg(url))
}
