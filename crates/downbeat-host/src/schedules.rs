//! Keeping schedules: adding and removing them, and starting each slot when it is due.

use downbeat_domain::{
    ClientRequestId, NewSchedule, Result, ScheduleKey, ScheduleView, Slot, Timestamp, TurnKey,
};
use futures_util::future::join_all;

use crate::core::{Core, unless_stopped};
use crate::{Caller, Host};

/// How many slots are started at once.
const BATCH: usize = 16;

impl Host {
    /// The time by the host's clock.
    pub fn now(&self) -> Timestamp {
        self.core.clock.now()
    }

    /// Stores a schedule. Its runs get what `caller` brings, for as long as this host lives.
    ///
    /// Nothing runs until [`Host::run_schedules`] is called.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::add_schedule`](downbeat_domain::Tx::add_schedule).
    pub async fn add_schedule(&self, new: NewSchedule, caller: &Caller) -> Result<ScheduleView> {
        let lock = new.key.as_session();
        let commit = self.core.write(&lock, move |tx| {
            let schedule = tx.add_schedule(&new)?;
            tx.read().schedule_view(&schedule)
        });
        self.core.callers.with_caller(&lock, caller, commit).await
    }

    /// Lets a paused schedule run again, from its next slot on. Any other is left as it is.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::resume_schedule`](downbeat_domain::Tx::resume_schedule).
    pub async fn resume_schedule(&self, key: &ScheduleKey) -> Result<ScheduleView> {
        let lock = key.as_session();
        let key = key.clone();
        let resume = self.core.write(&lock, move |tx| {
            let schedule = tx.resume_schedule(&key)?;
            tx.read().schedule_view(&schedule)
        });
        resume.await
    }

    /// Removes a schedule. A run that has begun goes on. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such schedule.
    pub async fn remove_schedule(&self, key: &ScheduleKey, request: ClientRequestId) -> Result<()> {
        let lock = key.as_session();
        let key = key.clone();
        let removed_at = self.core.callers.next_sequence();
        self.core.write(&lock, move |tx| tx.remove_schedule(&key, &request)).await?;
        self.core.callers.forget(&lock, removed_at);
        Ok(())
    }

    /// Calls `start` for each slot of this node's schedules as it becomes due, until the host stops.
    ///
    /// `start` submits the slot's prompt and returns its turn. It is called again for the same slot
    /// after a crash or a transient error. Any other error is recorded as that slot's result.
    /// Between slots this sleeps, on one timer however many schedules there are.
    pub async fn run_schedules<F>(&self, start: impl Fn(Slot, Caller) -> F)
    where
        F: Future<Output = Result<TurnKey>>,
    {
        let core = &self.core;
        let work = async {
            loop {
                let seen = core.store.signals().schedule_version();
                let next = core.start_due_slots(&start).await.unwrap_or_else(|error| {
                    tracing::warn!(%error, "schedules must wait for the store");
                    Some(core.after(core.timing().first_backoff))
                });
                let changed = core.store.signals().schedules_changed_since(seen);
                match next {
                    Some(time) => drop(core.until(time, changed).await),
                    None => changed.await,
                }
            }
        };
        unless_stopped::<()>(core.stopping.clone(), work).await;
    }
}

impl Core {
    /// Starts a batch of the slots that are due. Returns when to look again.
    async fn start_due_slots<F>(
        &self,
        start: &impl Fn(Slot, Caller) -> F,
    ) -> Result<Option<Timestamp>>
    where
        F: Future<Output = Result<TurnKey>>,
    {
        let node = self.node();
        let soonest = self.read(move |store| store.next_schedules(node.as_ref(), BATCH)).await?;
        let now = self.clock.now();
        let due = soonest.iter().filter(|schedule| schedule.due().is_some_and(|due| due <= now));
        let starts = join_all(due.map(|schedule| self.start_slot(&schedule.key, start))).await;
        starts.into_iter().collect::<Result<()>>()?;
        Ok(soonest.first().and_then(|schedule| schedule.due()))
    }

    async fn start_slot<F>(
        &self,
        key: &ScheduleKey,
        start: &impl Fn(Slot, Caller) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<TurnKey>>,
    {
        let lock = key.as_session();
        let taken = key.clone();
        let Some(slot) = self.write(&lock, move |tx| tx.take_slot(&taken)).await? else {
            return Ok(());
        };
        let started = match start(slot.clone(), self.callers.get(&lock)).await {
            Err(error) if error.is_transient() => return Err(error),
            started => started,
        };
        if let Err(error) = &started {
            tracing::warn!(schedule = %key.name, %error, "a scheduled run could not be started");
        }
        self.write(&lock, move |tx| tx.finish_slot(&slot, &started)).await
    }
}
