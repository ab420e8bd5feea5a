//! What each commit may change.

use std::collections::BTreeSet;

use downbeat_domain::{
    Event, Interaction, InteractionStatus, Operation, OperationStatus, Prompt, PromptState,
    SessionKey, Turn, TurnState,
};

use super::{Audit, Change, Checked, key_of, require};
use crate::agents::Agents;
use crate::clients::Command;

impl Audit {
    pub fn committed(
        &mut self,
        changes: Vec<Change>,
        events: &[Event],
        agents: &Agents,
    ) -> Checked {
        Self::check_no_secret(&changes)?;
        self.log.committed(&changes, events)?;
        let (mut sessions, mut settled, mut ended) = (BTreeSet::new(), Vec::new(), Vec::new());
        for change in changes {
            match change {
                Change::Session(row) => {
                    self.check_goal(&row)?;
                    self.check_winner(&row)?;
                    sessions.insert(row.key());
                    self.record.sessions.insert(row.key(), row);
                }
                Change::Turn(row) => {
                    sessions.insert(row.key().session);
                    settled.extend(self.check_turn(&row, agents)?.then(|| row.key()));
                    self.record.turns.insert(row.key(), row);
                }
                Change::Prompt(row) => {
                    self.check_prompt(&row)?;
                    self.check_start_time(&row)?;
                    self.record.prompts.insert(row.key(), row);
                }
                Change::Interaction(row) => {
                    self.check_interaction(&row)?;
                    self.record.interactions.insert(row.id.clone(), row);
                }
                Change::Operation(row) => {
                    self.check_operation(&row)?;
                    ended.extend((!row.is_open()).then(|| key_of(&row)));
                    self.record.operations.insert(key_of(&row), row);
                }
                Change::Runtime(row) => drop(self.record.runtimes.insert(row.id.clone(), row)),
                Change::Collaboration(row) => {
                    self.record.collaborations.insert(row.target_key(), row);
                }
                Change::Schedule(row) => {
                    self.check_schedule(&row)?;
                    self.record.schedules.insert(row.key.clone(), row);
                }
                Change::Message(_) => {}
            }
        }
        sessions.iter().try_for_each(|session| self.check_session(session))?;
        settled.iter().try_for_each(|key| self.check_outcome(&self.record.turns[key], agents))?;
        ended.iter().try_for_each(|key| self.check_result(&self.record.operations[key], agents))
    }

    /// Returns whether this write settles the turn.
    fn check_turn(&mut self, turn: &Turn, agents: &Agents) -> Checked<bool> {
        let before = self.record.turns.get(&turn.key());
        if let Some(outcome) = before.and_then(Turn::outcome) {
            require!(EndsAreFinal, turn.outcome() == Some(outcome), "{outcome} became {turn:?}");
            return Ok(false);
        }
        if before.is_none() {
            self.check_budget(turn)?;
            self.check_wait(turn, agents)?;
            self.check_race_goes_on(turn)?;
            let parent = self.record.parent(turn);
            require!(
                TreesHold,
                parent.is_none_or(Turn::is_open),
                "{turn:?} began below a settled turn"
            );
            let is_late = parent.is_some_and(|parent| self.record.is_being_canceled(parent));
            require!(TreesHold, !is_late, "{turn:?} began below a turn that is being canceled");
        }
        if let TurnState::Held(_) = turn.state {
            self.held.insert(turn.key());
        }
        if !turn.is_open() {
            let is_child =
                |it: &&Turn| it.workspace == turn.workspace && it.parent == Some(turn.to_ref());
            let child = self.record.open_turns().find(is_child);
            require!(TreesHold, child.is_none(), "{turn:?} settled above {child:?}");
        }
        Ok(!turn.is_open())
    }

    fn check_session(&self, key: &SessionKey) -> Checked {
        let session = &self.record.sessions[key];
        let open = self.record.open_turns().filter(|turn| &turn.key().session == key);
        let open: Vec<_> = open.map(|turn| &turn.id).collect();
        let agrees = open.iter().copied().eq(&session.active_turn);
        require!(EndsAreFinal, agrees, "the open turns of {session:?} are {open:?}");

        let is_waiting =
            |prompt: &&Prompt| prompt.state == PromptState::Queued && prompt.hold().is_none();
        let next =
            self.record.prompts.values().filter(is_waiting).find(|it| &it.key().session == key);
        let is_free = open.is_empty() && session.reservations.is_empty();
        require!(NothingStuck, !is_free || next.is_none(), "{next:?} waits for nothing");
        let goal = session.active_goal();
        require!(NothingStuck, !is_free || goal.is_none(), "{goal:?} has nothing under way");
        self.check_entrants_agree(session)
    }

    fn check_prompt(&self, prompt: &Prompt) -> Checked {
        let key = prompt.key();
        let before = self.record.prompts.get(&key);
        require!(NothingTwice, before.is_none_or(Prompt::is_waiting), "{before:?} came back");
        let removes = |command: &Command| match command {
            Command::Cancel(turn, _) | Command::DropQueued(turn, _) => turn == &key,
            Command::Close(session) => session == &key.session,
            Command::Submit(_, sent) => sent.request == prompt.request && sent.timeout.is_some(),
            _ => false,
        };
        // A child's queue also goes with the turn above it.
        let may_go = || {
            self.record.sessions[&key.session].lineage.is_some() || self.sent.iter().any(removes)
        };
        let is_removed = prompt.state == PromptState::Removed;
        require!(NothingLost, !is_removed || may_go(), "nobody asked to remove {prompt:?}");
        Ok(())
    }

    fn check_interaction(&self, interaction: &Interaction) -> Checked {
        let before = self.record.interactions.get(&interaction.id);
        let was_open = before.is_none_or(|before| before.status == InteractionStatus::Pending);
        require!(NothingTwice, was_open, "{before:?} became {interaction:?}");
        Ok(())
    }

    fn check_operation(&self, operation: &Operation) -> Checked {
        if let Some(before) = self.record.operations.get(&key_of(operation)) {
            let moves_on = before.is_open() && before.attempt <= operation.attempt;
            require!(EndsAreFinal, moves_on, "{before:?} became {operation:?}");
        } else {
            let mut earlier = self.record.operations.values();
            let rival = earlier.find(|it| {
                it.subject == operation.subject && it.status() != OperationStatus::Failed
            });
            require!(NothingTwice, rival.is_none(), "{operation:?} repeats {rival:?}");
        }
        Ok(())
    }
}
