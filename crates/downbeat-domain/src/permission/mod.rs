//! When the host answers an approval itself, and why.

mod check;
mod rule;
mod shell;

use serde::{Deserialize, Serialize};

use self::rule::ToolUse;
pub use self::rule::{Effect, Rule};
use crate::{Action, Decider, InteractionKind, InteractionRequest, Supervision};

/// What happens to an approval that no rule decides.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[derive(Default)]
#[non_exhaustive]
pub enum Policy {
    /// A person is asked.
    #[default]
    Ask,
    /// It is allowed.
    All,
    /// A read is allowed; for the rest a person is asked.
    Reads,
    /// It is denied.
    None,
}

/// What happens to a question that only a person can answer. No policy fills in a form.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum QuestionPolicy {
    /// It waits for a person.
    Ask,
    /// It is declined, and the agent goes on without an answer.
    Decline,
}

/// Who answers a turn's approvals.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Permissions {
    /// What happens when no rule decides.
    pub policy: Policy,
    /// The user's rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// Whether this is a consult, or lies below one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// What happens to a question. With none, a form is declined under the policies `all` and
    /// `none`, which promise that nobody needs to be there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<QuestionPolicy>,
    /// The sandbox that the turn must run in.
    #[serde(default, skip_serializing_if = "crate::SandboxLevel::is_off")]
    pub sandbox: crate::SandboxLevel,
    /// Whether the user named the sandbox `off`, so that being read-only does not confine the turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandbox_waived: bool,
}

impl Permissions {
    /// How closely the agent must be watched for these permissions to hold.
    pub(crate) fn supervision(&self) -> Supervision {
        let only_allows = self.rules.iter().all(|rule| rule.effect == Effect::Allow);
        match self.policy {
            _ if self.read_only => Supervision::ReadOnly,
            Policy::All if only_allows => Supervision::Unattended,
            _ => Supervision::Asking,
        }
    }

    fn declines(&self, question: &InteractionRequest) -> bool {
        match self.questions {
            Some(chosen) => chosen == QuestionPolicy::Decline,
            None => question.schema.is_some() && matches!(self.policy, Policy::All | Policy::None),
        }
    }

    /// The host's own answer to `request`, made in `cwd`, or `None` if a person must be asked.
    pub(crate) fn decide(
        &self,
        request: &InteractionRequest,
        cwd: &str,
    ) -> Option<(Action, Decider)> {
        let tool_use = ToolUse::new(request.tool.as_deref(), cwd);
        let is_approval = request.kind == InteractionKind::Approval;
        if self.read_only && !(is_approval && tool_use.is_plain_read()) {
            return Some((Action::Deny, Decider::Consult));
        }
        let by_policy = |action| Some((action, Decider::Policy { policy: self.policy }));
        match (request.kind, self.policy) {
            (InteractionKind::Approval, _) => {}
            (InteractionKind::Plan, Policy::None) => return by_policy(Action::Deny),
            (InteractionKind::Plan, Policy::All) => return by_policy(Action::Approve),
            (InteractionKind::Question, _) if self.declines(request) => {
                return Some((Action::Deny, Decider::QuestionPolicy));
            }
            (InteractionKind::Plan | InteractionKind::Question, _) => return None,
        }

        let catching = |effect| {
            self.rules.iter().find(|rule| rule.effect == effect && rule.may_match(&tool_use))
        };
        if let Some(rule) = catching(Effect::Deny) {
            return Some((Action::Deny, Decider::Rule { rule: rule.to_string() }));
        }
        if catching(Effect::Ask).is_some() {
            // A consult asks nobody.
            return self.read_only.then_some((Action::Deny, Decider::Consult));
        }
        if let Some(rule) = rule::allowing(&self.rules, &tool_use) {
            return Some((Action::Approve, Decider::Rule { rule }));
        }
        match self.policy {
            Policy::None => by_policy(Action::Deny),
            Policy::All => by_policy(Action::Approve),
            Policy::Reads if tool_use.is_plain_read() => by_policy(Action::Approve),
            Policy::Ask if self.read_only => Some((Action::Approve, Decider::Consult)),
            Policy::Ask | Policy::Reads => None,
        }
    }
}

#[cfg(test)]
mod tests;
