//! The last part of a history: its sessions are renamed, removed, restored and erased, on a store
//! that fails in the middle of transactions.

use std::collections::BTreeMap;

use downbeat_domain::{
    ClientRequestId, Cursor, EventBody, Page, ReadRows, Reader, Result, Scope, SessionKey,
    SessionName, Tx,
};

use super::World;
use crate::audit::{Checked, Journal, require};

const STEPS: u32 = 16;

/// In the order in which a session goes. None is in an earlier state than its parent.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum State {
    Live,
    InTrash,
    Erasing,
    Gone,
}

/// A session's state, and how much of its record there is.
type Standing = (State, [usize; 3]);

impl World<'_> {
    pub(super) fn run_upkeep_phase(&mut self) -> Checked {
        let keys = Vec::from_iter(self.audit.record.sessions.keys().cloned());
        let look = |world: &Self| -> BTreeMap<SessionKey, Standing> {
            let one =
                |key: &SessionKey| (key.clone(), world.store.read_now(|it| standing(it, key)));
            keys.iter().map(one).collect()
        };
        let mut before = look(self);
        let mut removed = None;
        for step in 0..STEPS {
            let again = removed.take().filter(|_| self.random.chance(700));
            let Some(key) = again.or_else(|| self.random.pick(keys.iter().cloned())) else { break };
            let (rule, result) = self.apply_upkeep(&key, before[&key].0, step);
            self.trace(format_args!("{rule} {key:?}: {result:?}"));
            if result.is_ok() {
                self.count(format_args!("upkeep: {rule}"));
            }
            let after = look(self);
            require!(
                EventsWithState,
                result.is_ok() || after == before,
                "a failed {rule} changed {key:?}"
            );
            self.check_upkeep(&key, &before, &after)?;
            removed = matches!(after[&key].0, State::InTrash | State::Erasing).then_some(key);
            before = after;
        }
        Ok(())
    }

    fn apply_upkeep(
        &mut self,
        key: &SessionKey,
        state: State,
        step: u32,
    ) -> (&'static str, Result<()>) {
        let rule = match state {
            State::Live | State::Gone => self.random.one_of(["rename", "trash", "trash", "purge"]),
            State::InTrash => self.random.one_of(["restore", "restore", "purge deleted"]),
            State::Erasing => self.random.one_of(["erase", "erase", "erase", "restore"]),
        };
        let name = SessionName::labeled("name", self.random.within(0..=2));
        let request = ClientRequestId::labeled("upkeep", step);
        let row_budget = if self.random.chance(200) { self.random.within(0..=4) } else { u32::MAX };
        let result = self.store.write_now(|rows| {
            let mut journal = Journal { rows, changes: &mut Vec::new(), row_budget };
            let mut tx = Tx::new(&mut journal, self.now);
            match rule {
                "rename" => tx.rename_session(key, &name, &request),
                "trash" => tx.trash_session(key, &request),
                "restore" => tx.restore_session(key, None, &[], &request),
                "purge" => tx.purge_session(key).map(drop),
                "purge deleted" => tx.purge_deleted(key).map(drop),
                _ => tx.erase_step(key).map(drop),
            }
        });
        (rule, result)
    }

    /// Checks what a rule on `subject` has done to every session.
    fn check_upkeep(
        &self,
        subject: &SessionKey,
        before: &BTreeMap<SessionKey, Standing>,
        after: &BTreeMap<SessionKey, Standing>,
    ) -> Checked {
        let parent = |key: &SessionKey| Some(self.audit.record.sessions[key].parent_key()?.session);
        let is_whole = |state| matches!(state, State::Live | State::InTrash);
        for (key, &(state, size)) in after {
            let (was, old_size) = before[key];
            let is_below =
                std::iter::successors(Some(key.clone()), parent).any(|it| it == *subject);
            require!(
                NothingLost,
                is_below || after[key] == before[key],
                "{key:?} went with {subject:?}"
            );
            require!(
                NothingLost,
                !is_whole(state) || size == old_size,
                "{key:?} is {state:?} in part"
            );
            require!(
                EndsAreFinal,
                is_whole(was) || !is_whole(state),
                "{key:?} came back from {was:?}"
            );
            require!(NothingLost, state != State::Gone || size == [0; 3], "{key:?} left {size:?}");
            let above = parent(key).map_or(State::Live, |parent| after[&parent].0);
            require!(TreesHold, state >= above, "{key:?} is {state:?} below {above:?}");

            let (is_found, log) = self.store.read_now(|rows| {
                let log = Reader::new(rows).events(&Scope::Session(key.clone()), Cursor(0), 8);
                (Reader::new(rows).session(key).is_ok(), log.expect("memory does not fail").events)
            });
            let is_served = log.iter().any(|event| event.body != EventBody::SessionRemoved);
            let is_live = state == State::Live;
            require!(
                LogIsWhole,
                [is_found, is_served] == [is_live; 2],
                "{key:?} is {state:?}, with {log:?}"
            );
        }
        Ok(())
    }
}

fn standing(rows: &dyn ReadRows, key: &SessionKey) -> Standing {
    let read = || {
        let state = match rows.session(key)?.map(|session| session.deleted) {
            None => State::Gone,
            Some(None) => State::Live,
            Some(Some(deletion)) if deletion.erasing => State::Erasing,
            Some(Some(_)) => State::InTrash,
        };
        let messages = rows.messages(key, None, &Page::oldest(usize::MAX))?;
        let texts = messages.iter().map(|it| Ok(rows.message_text(key, &it.id, usize::MAX)?.len()));
        let turns = rows.turns(key, &Page::oldest(usize::MAX))?.len();
        Result::<Standing>::Ok((state, [turns, messages.len(), texts.sum::<Result<usize>>()?]))
    };
    read().expect("memory does not fail")
}
