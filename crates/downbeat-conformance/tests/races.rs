//! Another commit lands between a read of the host and the write that follows from it.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use downbeat_conformance::terms::{id, ms, prompt, session};
use downbeat_conformance::{Fixture, Harness, eventually};
use downbeat_domain::{OperationKind, Result, Scope, Tx};
use downbeat_memory::MemoryStore;
use downbeat_ports::{Lock, Output, ReadJob, Signals, Store, WriteJob};

/// Returns whether it has done its work, and need not run again.
type Rival = Box<dyn Fn(&mut Tx<'_>) -> Result<bool> + Send>;

/// A store in which a rival gets in ahead of each write.
#[derive(Clone, Default)]
struct RacingStore {
    store: Arc<MemoryStore>,
    rival: Arc<Mutex<Option<Rival>>>,
}

impl RacingStore {
    fn set_rival(&self, rival: impl Fn(&mut Tx<'_>) -> Result<bool> + Send + 'static) {
        *self.rival.lock().unwrap() = Some(Box::new(rival));
    }

    fn await_rival(&self) {
        eventually(|| self.rival.lock().unwrap().is_none());
    }
}

#[async_trait]
impl Store for RacingStore {
    async fn write(&self, _: Lock, job: WriteJob) -> Result<Output> {
        let is_done =
            |rival: &mut Rival| self.store.write_now(|rows| rival(&mut Tx::new(rows, ms(0))));
        self.rival.lock().unwrap().take_if(|rival| is_done(rival).unwrap());
        self.store.write_now(job)
    }

    async fn read(&self, job: ReadJob) -> Result<Output> {
        self.store.read_now(job)
    }

    fn signals(&self) -> &Signals {
        self.store.signals()
    }
}

#[async_trait]
impl Fixture for RacingStore {
    async fn open(&self) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(self.clone()))
    }

    async fn abort_operation_events(&self) {
        self.store.fail_appends(|event| event.body.ended_operation().is_some());
    }
}

#[test]
fn no_agent_is_registered_for_a_prompt_that_has_just_been_canceled() {
    let (fixture, key) = (RacingStore::default(), session("s"));
    let harness = Harness::new(&fixture);
    let store = harness.store();
    store.create(&key);
    let turn = store.at(0).submit(&key, prompt("Work.")).unwrap().key();
    fixture.set_rival(|tx| {
        let is_claimed = tx.read().rows().open_operations(&Scope::Store)?[0].lease().is_some();
        Ok(is_claimed && tx.close_session(&session("s"))?.is_some())
    });

    harness.step();

    assert!(!store.operation_on(&turn, OperationKind::DeliverPrompt, None).is_open());
    assert_eq!(store.session(&key).runtimes_started, 0);
}

#[test]
fn a_lease_that_is_renewed_just_before_a_claim_is_taken_over_when_it_runs_out() {
    let (fixture, key) = (RacingStore::default(), session("s"));
    let mut harness = Harness::empty(&fixture);
    harness.start();
    harness.store().create(&key);
    let leased = harness.store().at(0).write(&key, |tx, key| {
        tx.submit(key, &prompt("Work."))?;
        let delivery = tx.read().rows().open_operations(&Scope::Store)?.remove(0);
        tx.claim_in_order(&delivery, &id("other"), ms(100))
    });
    let lease = leased.unwrap().unwrap().lease().unwrap();
    fixture.set_rival(move |tx| tx.renew(&lease, ms(5000)).map(|()| true));

    harness.at(100);
    fixture.await_rival();

    let mut now = 100;
    eventually(|| {
        now += 100;
        harness.at(now).prompts() == ["Work."]
    });
}
