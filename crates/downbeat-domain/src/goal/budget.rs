//! Limits on turns, cost, tokens and time, and whether one has been reached.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Stop;
use crate::error::refuse;
#[cfg(feature = "openapi")]
use crate::spelling::Amount;
use crate::spelling::{LARGEST_COUNT, LONGEST_DURATION, read_cost, read_count, read_millis};
use crate::{Agent, Error, ErrorCode, Result};

/// Sums of costs are not exact, so a cost this near to its limit has reached it.
const COST_TOLERANCE: f64 = 1e-9;

/// The most that a goal may use, with all its children. A limit that is absent does not apply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Budget {
    /// How many turns may start. An agent's own sub-agents are part of its turn.
    #[serde(deserialize_with = "read_count")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub max_turns: Option<u32>,
    /// The cost in dollars, as the agents report it.
    #[serde(deserialize_with = "read_cost")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub max_cost: Option<f64>,
    /// Input and output tokens together, as the agents report them.
    #[serde(deserialize_with = "read_count")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub max_tokens: Option<u64>,
    /// How long it may be active, in milliseconds. Checks count, and pauses do not.
    #[serde(deserialize_with = "read_millis")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub max_time_ms: Option<u64>,
}

/// What counts against a [`Budget`].
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Spent {
    /// The turns that have started.
    pub turns: u32,
    /// The cost.
    pub cost: f64,
    /// Input and output tokens.
    pub tokens: u64,
    /// The time for which the work has been active.
    pub time: Duration,
}

impl Budget {
    /// Whether it sets no limit.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses a limit that nothing could keep.
    pub fn check(&self) -> Result<()> {
        if self.max_turns == Some(0) || self.max_tokens == Some(0) {
            refuse!(InvalidArgument, "a limit on turns or tokens must be at least 1");
        }
        if self.max_tokens.is_some_and(|tokens| tokens as f64 > LARGEST_COUNT) {
            refuse!(InvalidArgument, "a limit on tokens must be at most {LARGEST_COUNT}");
        }
        if self.max_cost.is_some_and(|cost| !(cost.is_finite() && cost > 0.0)) {
            refuse!(InvalidArgument, "a limit on cost must be above zero");
        }
        self.max_time().map_or(Ok(()), |time| check_duration("a limit on time", time))
    }

    /// The refusal of a limit on cost for `agent`, which reports none.
    pub fn cost_refusal(agent: &Agent) -> Error {
        ErrorCode::InvalidArgument.because(format!(
            "the agent `{}` reports no cost, so --max-cost could never stop it; use --max-tokens, \
             --max-turns or --max-time",
            agent.name
        ))
    }

    /// These limits, with those that `newer` sets replaced.
    pub(crate) fn updated(&self, newer: &Self) -> Self {
        Self {
            max_turns: newer.max_turns.or(self.max_turns),
            max_cost: newer.max_cost.or(self.max_cost),
            max_tokens: newer.max_tokens.or(self.max_tokens),
            max_time_ms: newer.max_time_ms.or(self.max_time_ms),
        }
    }

    pub(crate) fn max_time(&self) -> Option<Duration> {
        self.max_time_ms.map(Duration::from_millis)
    }

    /// The limit that stops a check too: that on time.
    pub(crate) fn stops_all_work(&self, spent: &Spent) -> Option<Stop> {
        let limit = self.max_time().filter(|&limit| spent.time >= limit)?;
        let limit = jiff::SignedDuration::try_from(limit).unwrap_or(jiff::SignedDuration::MAX);
        Some(Stop::new("max_time", format!("it has used its time of {limit:#}")))
    }

    /// The limit that stops a running turn, if `spent` has reached one.
    pub fn stops_a_turn(&self, spent: &Spent) -> Option<Stop> {
        if let Some(limit) = self.max_cost.filter(|limit| spent.cost >= limit - COST_TOLERANCE) {
            let message = format!("it has cost {} of {}", dollars(spent.cost), dollars(limit));
            return Some(Stop::new("max_cost", message));
        }
        if let Some(limit) = self.max_tokens.filter(|&limit| spent.tokens >= limit) {
            let message = format!("it has used {} tokens of {limit}", spent.tokens);
            return Some(Stop::new("max_tokens", message));
        }
        self.stops_all_work(spent)
    }

    /// The limit that keeps another turn from starting, if `spent` has reached one.
    pub fn forbids_a_turn(&self, spent: &Spent) -> Option<Stop> {
        self.stops_a_turn(spent).or_else(|| {
            let limit = self.max_turns.filter(|&limit| spent.turns >= limit)?;
            Some(Stop::new("max_turns", format!("it has used {} of {limit} turns", spent.turns)))
        })
    }
}

/// Refuses a duration that is shorter than a millisecond, or longer than can be spelled.
pub(super) fn check_duration(what: &str, duration: Duration) -> Result<()> {
    if duration.as_millis() == 0 || duration > LONGEST_DURATION {
        refuse!(InvalidArgument, "{what} must lie between 1ms and ten years");
    }
    Ok(())
}

fn dollars(cost: f64) -> String {
    let places = if cost < 0.01 { 4 } else { 2 };
    format!("${cost:.places$}")
}
