//! Tokens, cost and context use, as far as the agent reports them.

use serde::{Deserialize, Serialize};

/// What a turn or a session has used. A field is absent if the agent never reported it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens sent to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// Tokens that the model produced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The cost, in `currency`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Such as `USD`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// Tokens now in the context window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_used: Option<u64>,
    /// The size of the context window, in tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_size: Option<u64>,
    /// What the agent's conversation has cost in all, as the agent counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_cost: Option<f64>,
}

impl Usage {
    /// These figures, with those that `newer` mentions replaced.
    pub(crate) fn updated(&self, newer: &Self) -> Self {
        Self {
            input_tokens: newer.input_tokens.or(self.input_tokens),
            output_tokens: newer.output_tokens.or(self.output_tokens),
            cost: newer.cost.filter(|cost| cost.is_finite()).or(self.cost),
            currency: newer.currency.clone().or_else(|| self.currency.clone()),
            context_used: newer.context_used.or(self.context_used),
            context_size: newer.context_size.or(self.context_size),
            context_cost: newer.context_cost.filter(|cost| cost.is_finite()).or(self.context_cost),
        }
    }

    /// A session's totals, after one of its turns went from `before` to `after`.
    pub(crate) fn with_turn(&self, before: &Self, after: &Self) -> Self {
        let tokens = |field: fn(&Self) -> Option<u64>| {
            let others = field(self).unwrap_or(0).saturating_sub(field(before).unwrap_or(0));
            field(after).map(|turn| others.saturating_add(turn))
        };
        let others_cost = self.cost.unwrap_or(0.0) - before.cost.unwrap_or(0.0);
        self.updated(&Self {
            input_tokens: tokens(|usage| usage.input_tokens),
            output_tokens: tokens(|usage| usage.output_tokens),
            cost: after.cost.map(|turn| others_cost + turn),
            ..after.clone()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn used(tokens: u64, cost: f64) -> Usage {
        Usage { input_tokens: Some(tokens), cost: Some(cost), ..Usage::default() }
    }

    #[test]
    fn a_turn_that_reports_twice_counts_once() {
        let session = used(100, 1.0).with_turn(&Usage::default(), &used(10, 0.25));
        assert_eq!(session.with_turn(&used(10, 0.25), &used(30, 0.5)), used(130, 1.5));
    }
}
