//! Sums over turns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Changes, Outcome, Reader, Result, Session, Turn};

/// What some turns did and used, in all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Tally {
    /// How many turns there were, open ones included. An agent's own sub-agents are not counted.
    pub turns: usize,
    /// How many of them completed.
    pub completed: usize,
    /// How many failed.
    pub failed: usize,
    /// How many were interrupted.
    pub interrupted: usize,
    /// How many were canceled.
    pub canceled: usize,
    /// The sum of their changes, less the turns that are undone. A file counts once for each turn.
    pub changes: Changes,
    /// How many turns that sum is over.
    pub turns_with_changes: usize,
    /// Tokens sent to the model, as far as the agents report them.
    pub input_tokens: u64,
    /// Tokens that the model produced.
    pub output_tokens: u64,
    /// The cost in US dollars, or null if none was reported.
    pub cost: Option<f64>,
    /// Costs in other currencies, by currency. They are never converted.
    pub other_costs: BTreeMap<String, f64>,
    /// How many turns reported tokens and no cost, so that `cost` leaves them out.
    pub turns_without_cost: usize,
}

impl Tally {
    pub(super) fn add(&mut self, other: &Self) {
        self.turns += other.turns;
        self.completed += other.completed;
        self.failed += other.failed;
        self.interrupted += other.interrupted;
        self.canceled += other.canceled;
        self.changes.files += other.changes.files;
        self.changes.added += other.changes.added;
        self.changes.removed += other.changes.removed;
        self.turns_with_changes += other.turns_with_changes;
        // These figures are an agent's word, so they may be of any size.
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        if let Some(cost) = other.cost {
            add_cost(self.cost.get_or_insert(0.0), cost);
        }
        for (currency, cost) in &other.other_costs {
            add_cost(self.other_costs.entry(currency.clone()).or_default(), *cost);
        }
        self.turns_without_cost += other.turns_without_cost;
    }
}

/// Rounds away the error of a binary sum, and keeps it finite, since JSON has no other numbers.
fn add_cost(sum: &mut f64, cost: f64) {
    *sum = (((*sum + cost) * 1e9).round() / 1e9).clamp(f64::MIN, f64::MAX);
}

impl Reader<'_> {
    /// Whether a session's changes are already among its parent's, because they share a folder.
    pub(super) fn shares_parents_folder(&self, session: &Session) -> Result<bool> {
        match session.parent_key() {
            Some(parent) => Ok(self.session(&parent.session)?.cwd == session.cwd),
            None => Ok(false),
        }
    }
}

/// The tally of one turn of `session`. With `shares_folder`, its changes are left to its parent.
pub(super) fn tally_of(session: &Session, turn: &Turn, shares_folder: bool) -> Tally {
    let usage = &turn.usage;
    let mut tally = Tally {
        input_tokens: usage.input_tokens.unwrap_or(0),
        output_tokens: usage.output_tokens.unwrap_or(0),
        ..Tally::default()
    };
    match (usage.cost, usage.currency.as_deref()) {
        (Some(cost), None | Some("USD")) => tally.cost = Some(cost),
        (Some(cost), Some(currency)) => tally.other_costs = [(currency.to_owned(), cost)].into(),
        (None, _) => {}
    }
    if session.is_native() {
        return tally;
    }
    let has_tokens = tally.input_tokens > 0 || tally.output_tokens > 0;
    tally.turns_without_cost = usize::from(has_tokens && usage.cost.is_none());
    tally.turns = 1;
    match turn.outcome() {
        Some(Outcome::Completed) => tally.completed = 1,
        Some(Outcome::Failed) => tally.failed = 1,
        Some(Outcome::Interrupted) => tally.interrupted = 1,
        Some(Outcome::Canceled) => tally.canceled = 1,
        None => {}
    }
    if let Some(changes) = turn.files.changes.filter(|changes| changes.files > 0)
        && !shares_folder
        && !turn.files.is_undone()
    {
        tally.changes = changes;
        tally.turns_with_changes = 1;
    }
    tally
}
