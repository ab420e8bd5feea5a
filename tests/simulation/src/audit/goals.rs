//! What must hold of goals and their budgets.

use std::collections::BTreeMap;

use downbeat_domain::goal::Goal;
use downbeat_domain::{
    GoalStatus, OperationId, OperationKind, Session, SessionKey, SnapshotId, Span, Turn, TurnId,
};

use super::{Audit, Checked, require};
use crate::clients::PROTECTED;
use crate::folder::changes;

/// What the checks of goals have really seen.
#[derive(Default)]
pub struct Checks {
    /// The snapshots that were taken of a folder while each check was open.
    captured: BTreeMap<OperationId, Vec<SnapshotId>>,
    passes: Vec<Pass>,
}

/// A run of a command that succeeded.
struct Pass {
    command: String,
    /// The session's latest turn at that moment.
    after: Option<TurnId>,
    /// The snapshots that its check had taken by then.
    snapshots: Vec<SnapshotId>,
}

impl Audit {
    /// `folder` has just been captured as `snapshot`.
    pub fn captured(&mut self, folder: &str, snapshot: &SnapshotId) {
        for (check, _) in self.open_checks(|session| session.cwd == folder) {
            self.checks.captured.entry(check).or_default().push(snapshot.clone());
        }
    }

    /// `command` has just succeeded.
    pub fn command_passed(&mut self, command: &str) {
        let is_its_goal = |goal: &Goal| goal.spec.until.as_deref() == Some(command);
        for (check, after) in self.open_checks(|it| it.goal.as_deref().is_some_and(is_its_goal)) {
            let snapshots = self.checks.captured.get(&check).cloned().unwrap_or_default();
            self.checks.passes.push(Pass { command: command.to_owned(), after, snapshots });
        }
    }

    /// `session` is about to be written.
    pub(super) fn check_goal(&self, session: &Session) -> Checked {
        let Some(goal) = session.goal.as_deref() else { return Ok(()) };
        let before = self.record.sessions.get(&session.key()).and_then(|it| it.goal.as_deref());
        let has_passed = goal.status == GoalStatus::Passed;
        if let Some(before) = before.filter(|before| before.id != goal.id) {
            require!(NothingLost, !before.status.is_open(), "{goal:?} replaces {before:?}");
        } else if before.is_some_and(|before| before.status == GoalStatus::Passed) {
            require!(EndsAreFinal, has_passed, "a goal that had passed became {goal:?}");
        } else if has_passed {
            self.check_receipt(session, goal)?;
        }
        Ok(())
    }

    fn check_receipt(&self, session: &Session, goal: &Goal) -> Checked {
        let snapshot = goal.checked.as_ref().and_then(|checked| checked.snapshot.as_ref());
        let is_proof = |pass: &Pass| {
            Some(&pass.command) == goal.spec.until.as_ref()
                && pass.after == session.last_turn
                && snapshot.is_none_or(|snapshot| pass.snapshots.contains(snapshot))
        };
        let is_proven = self.checks.passes.iter().any(is_proof);
        require!(PassedIsProven, is_proven, "no check has passed on the snapshot of {goal:?}");

        if !goal.spec.protect.is_empty() {
            let span = goal.baseline().zip(snapshot);
            let span = span.map(|(before, now)| Span::new(before.clone(), now.clone()));
            let is_intact =
                span.is_some_and(|it| changes(&it).iter().all(|it| !it.path.contains(PROTECTED)));
            require!(PassedIsProven, is_intact, "a protected path differs in {goal:?}");
        }
        Ok(())
    }

    /// `turn` is about to be opened.
    pub(super) fn check_budget(&self, turn: &Turn) -> Checked {
        let record = &self.record;
        let root_of = |turn: &Turn| {
            SessionKey::new(&turn.workspace, record.sessions[&turn.key().session].root())
        };
        let root = root_of(turn);
        let goal = record.sessions[&root].goal.as_deref().filter(|goal| goal.status.is_open());
        // Work with no prompt is not the host's to start, and a turn that was open at a resume is
        // not the goal's.
        let is_covered = record.parent(turn).is_none_or(|parent| parent.goal.is_some());
        let has_prompt = |turn: &Turn| record.prompts.contains_key(&turn.key());
        let Some(goal) = goal.filter(|_| is_covered && has_prompt(turn)) else { return Ok(()) };

        let is_its_own = |it: &&Turn| it.goal.as_ref() == Some(&goal.id) && root_of(it) == root;
        let earlier = Vec::from_iter(record.turns.values().filter(is_its_own));
        let turns = earlier.iter().filter(|it| has_prompt(it)).count();
        let cost: f64 = earlier.iter().filter_map(|it| it.usage.cost).sum();
        let tokens: u64 = earlier.iter().filter_map(|it| it.usage.output_tokens).sum();
        let budget = goal.spec.budget;
        let has_room = goal.is_active()
            && budget.max_turns.is_none_or(|limit| turns < limit as usize)
            && budget.max_cost.is_none_or(|limit| cost < limit)
            && budget.max_tokens.is_none_or(|limit| tokens < limit);
        require!(BudgetsHold, has_room, "{turn:?} starts past the budget of {goal:?}");
        Ok(())
    }

    /// Each open check of a session that `is_meant`, with that session's latest turn.
    fn open_checks(
        &self,
        is_meant: impl Fn(&Session) -> bool,
    ) -> Vec<(OperationId, Option<TurnId>)> {
        let open = self.record.open_operations();
        let checks = open.filter(|operation| operation.subject.kind == OperationKind::CheckGoal);
        let with_sessions = checks.map(|check| (check, &self.record.sessions[check.session()]));
        let meant = with_sessions.filter(|(_, session)| is_meant(session));
        meant.map(|(check, session)| (check.id.clone(), session.last_turn.clone())).collect()
    }
}
