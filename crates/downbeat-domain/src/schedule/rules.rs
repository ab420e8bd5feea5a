//! Adding and removing schedules, and taking their slots.

use super::record::LastRun;
use super::{NewSchedule, RunStatus, RunTemplate, ScheduleKey, ScheduleRecord, Slot};
use crate::error::refuse;
use crate::{ClientRequestId, Event, EventBody, NodeStatus, Result, TurnKey, Tx, limits};

/// # Schedules
///
/// Each of these needs the lock of [`ScheduleKey::as_session`].
impl Tx<'_> {
    /// Adds a schedule. A repeat returns it as it now stands, even if it has been removed.
    ///
    /// # Errors
    ///
    /// - Those of [`Cadence::first_slot`](super::Cadence::first_slot), and `invalid_argument` if its
    ///   name is too long.
    /// - `conflict` if its name is taken, or the request id added it with another prompt or cadence.
    /// - `not_found` if there is no such node, and `subject_state` if that is lost.
    pub fn add_schedule(&mut self, new: &NewSchedule) -> Result<ScheduleRecord> {
        let name = &new.key.name;
        let earlier = self.rows.schedule(&new.key)?;
        let last_removal = earlier.as_ref().and_then(|earlier| earlier.last_removal.clone());
        match earlier {
            Some(earlier) if earlier.request == new.request => {
                let is_same =
                    earlier.cadence == new.cadence && earlier.run.content() == new.run.content();
                if !is_same && !earlier.is_removed {
                    let request = &new.request;
                    refuse!(
                        Conflict,
                        "the request id {request} added another {name}; use a new id"
                    );
                }
                return Ok(earlier);
            }
            Some(earlier) if !earlier.is_removed => {
                refuse!(Conflict, "there is already a schedule named {name}; remove it first");
            }
            _ => {}
        }
        let limit = limits::SCHEDULE_NAME_BYTES;
        if name.as_str().len() > limit {
            refuse!(InvalidArgument, "a schedule name can be at most {limit} bytes long");
        }
        let node = new.node.clone().or_else(|| self.node.clone());
        if let Some(node) = &node
            && self.read().node(node)?.status == NodeStatus::Lost
        {
            refuse!(SubjectState, "the node {node} is lost; choose another");
        }
        let schedule = ScheduleRecord {
            key: new.key.clone(),
            node,
            request: new.request.clone(),
            cadence: new.cadence.clone(),
            zone: new.zone.clone(),
            run: new.run.clone(),
            next_at: Some(new.cadence.first_slot(&new.zone, self.now)?),
            starting: None,
            last: None,
            runs: 0,
            skipped: 0,
            created_at: self.now,
            is_removed: false,
            is_paused: false,
            last_removal,
        };
        self.save_schedule(&schedule).map(|()| schedule)
    }

    /// Removes a schedule. A run that has begun goes on. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such schedule.
    pub fn remove_schedule(&mut self, key: &ScheduleKey, request: &ClientRequestId) -> Result<()> {
        if self.rows.schedule(key)?.is_some_and(|it| it.last_removal.as_ref() == Some(request)) {
            return Ok(());
        }
        self.save_schedule(&ScheduleRecord {
            run: RunTemplate::default(),
            next_at: None,
            starting: None,
            is_removed: true,
            last_removal: Some(request.clone()),
            ..self.read().schedule(key)?
        })
    }

    /// Lets a paused schedule run again, from its next slot on. Any other is left as it is.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such schedule, and those of
    /// [`Cadence::first_slot`](super::Cadence::first_slot).
    pub fn resume_schedule(&mut self, key: &ScheduleKey) -> Result<ScheduleRecord> {
        let mut schedule = self.read().schedule(key)?;
        if std::mem::take(&mut schedule.is_paused) {
            schedule.next_at = Some(schedule.cadence.first_slot(&schedule.zone, self.now)?);
            self.save_schedule(&schedule)?;
        }
        Ok(schedule)
    }

    /// Pauses each schedule of this transaction's node. It needs the lock of the whole store.
    pub(crate) fn pause_schedules(&mut self) -> Result<()> {
        for schedule in self.rows.next_schedules(self.node.as_ref(), usize::MAX)? {
            let paused =
                ScheduleRecord { next_at: None, starting: None, is_paused: true, ..schedule };
            self.save_schedule(&paused)?;
        }
        Ok(())
    }

    /// Takes the slot of a schedule that is due, or skips it if the last run is still at work.
    ///
    /// Submit the prompt of the slot that it returns, and then call [`Tx::finish_slot`]. Until then
    /// a repeat returns the same slot. Another node than the schedule's gets none.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn take_slot(&mut self, key: &ScheduleKey) -> Result<Option<Slot>> {
        let schedule = self.rows.schedule(key)?.filter(|schedule| schedule.node == self.node);
        let Some(mut schedule) = schedule else { return Ok(None) };
        if let Some(at) = schedule.starting {
            return Ok(Some(schedule.slot(at)));
        }
        let Some(at) = schedule.next_at.filter(|at| *at <= self.now) else { return Ok(None) };
        schedule.next_at = schedule.cadence.next_slot(&schedule.zone, at, self.now);
        if self.read().last_run(&schedule)?.is_some_and(|run| run.status == RunStatus::Running) {
            schedule.skipped += 1;
            return self.save_schedule(&schedule).map(|()| None);
        }
        schedule.starting = Some(at);
        self.rows.put_schedule(&schedule)?;
        Ok(Some(schedule.slot(at)))
    }

    /// Records the turn of `slot`, or why it has none. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn finish_slot(&mut self, slot: &Slot, started: &Result<TurnKey>) -> Result<()> {
        let schedule = self.rows.schedule(&slot.schedule)?;
        let Some(schedule) = schedule.filter(|it| it.starting == Some(slot.at)) else {
            return Ok(());
        };
        let last = LastRun {
            slot: slot.at,
            turn: started.as_ref().ok().map(TurnKey::to_ref),
            error: started.as_ref().err().map(|error| error.message.clone()),
        };
        let runs = schedule.runs + u64::from(started.is_ok());
        self.save_schedule(&ScheduleRecord { starting: None, last: Some(last), runs, ..schedule })
    }

    fn save_schedule(&mut self, schedule: &ScheduleRecord) -> Result<()> {
        self.rows.put_schedule(schedule)?;
        let session = schedule.key.as_session();
        let root = session.id.clone();
        let body = EventBody::ScheduleChanged { schedule: schedule.key.name.clone() };
        self.rows.append(Event::new(self.now, session, root, None, body))
    }
}
