//! A whole host inside another program: `cargo run --example embed -- 'echo hello'`.

use std::sync::Arc;

use downbeat_acp::{AcpRuntime, BuiltInAgents};
use downbeat_domain::{Agent, EventBody, Policy, Scope};
use downbeat_host::{Host, Submit};
use downbeat_sqlite::SqliteStore;

fn main() -> anyhow::Result<()> {
    // Agents run under a guard process, which is a hidden mode of this same program.
    downbeat_acp::run_helper_if_asked();
    let prompt = std::env::args().nth(1).unwrap_or("echo hello".into());
    let folder = tempfile::tempdir()?;
    let store = Arc::new(SqliteStore::open(folder.path().join("record.db"))?);

    tokio::runtime::Runtime::new()?.block_on(async {
        let agents = Arc::new(AcpRuntime::in_process(BuiltInAgents));
        let host = Host::builder(store, agents).start().await?;

        let mut submit = Submit::to_new_session(Agent::named("shell"), "/", prompt);
        submit.submission.policy = Some(Policy::All);
        let before = host.head();
        let turn = host.submit(submit).await?; // It is on disk from here on.

        let mut events = host.subscribe(Scope::Session(turn.session), before);
        loop {
            for event in events.next().await? {
                match event.body {
                    EventBody::Text(chunk) => print!("{}", chunk.text),
                    EventBody::TurnSettled(end) => {
                        println!("[{}]", end.outcome);
                        return Ok(());
                    }
                    _ => {}
                }
            }
        }
    })
}
