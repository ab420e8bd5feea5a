//! On a full disk new work is refused, while a stop is stored and ends its agents.

use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{
    ClientRequestId, PromptContent, Session, StoreFault, StoreFaultKind, Submission,
};
use downbeat_ports::StoreMonitor;

use super::{Mishap, Moment, Seen, SideRun, no_room};
use crate::agents::Agents;
use crate::audit::{Checked, require};
use crate::clients::Command;

struct AlwaysFull;

#[async_trait]
impl StoreMonitor for AlwaysFull {
    async fn fault(&self) -> Option<StoreFault> {
        Some(StoreFaultKind::Full.because(no_room().message))
    }
}

impl Moment<'_> {
    /// Starts a host with no room for work, and sends each root a prompt and then a close.
    pub fn fill_disk(&self) -> Checked<Seen> {
        let mut agents = self.agents.clone();
        agents.living().for_each(|keeper| keeper.is_frozen = false);
        let mut run =
            SideRun::start(self, Mishap::FullDisk, agents, |it| it.monitor(Arc::new(AlwaysFull)))?;
        let mut seen = Seen::new();
        for root in self.record.sessions.values().filter(|it| it.lineage.is_none()) {
            let request = ClientRequestId::labeled("no room", 1);
            let prompt = Submission::new(request, PromptContent::new("more work"));
            let reply = run.ask(&Command::Submit(root.key(), prompt))?;
            require!(NothingLost, reply.is_err(), "a full disk takes work for {root:?}");
            seen.extend(reply.is_err_and(|it| it == no_room()).then_some("full disk: refused"));

            let reply = run.ask(&Command::Close(root.key()))?;
            require!(NothingStuck, reply.is_ok(), "on a full disk, a close is told {reply:?}");
            // Stopping a landing that has had no attempt has the event that a new one has too.
            let mut open = self.record.open_operations();
            let may_wait = open.any(|it| it.landing().is_some() && it.attempt == 0);
            let is_stored = run.session(root).closed;
            require!(
                NothingLost,
                is_stored || may_wait,
                "a full disk has no room for the close of {root:?}"
            );
        }
        for id in self.record.sessions.values().filter_map(|it| it.runtime.as_ref()) {
            let is_alive =
                |agents: &Agents| agents.keeper(id).is_some_and(|keeper| keeper.is_alive);
            require!(NothingStuck, !is_alive(&run.agents), "{id} outlives a close on a full disk");
            seen.extend(is_alive(self.agents).then_some("full disk: an agent is stopped"));
        }
        Ok(seen)
    }
}

impl SideRun {
    /// `before` as it is now.
    fn session(&self, before: &Session) -> Session {
        let stored = self.store.read_now(|rows| rows.session(&before.key())).unwrap();
        stored.expect("no session is deleted")
    }
}
