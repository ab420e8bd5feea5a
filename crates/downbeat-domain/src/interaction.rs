//! Interactions: what an agent asks during a turn and waits for, and the answer that it gets.
//!
//! | From | When | To |
//! |---|---|---|
//! | | The agent [asks](crate::Report::Asked), and a person must decide | `Pending` |
//! | | It asks, and a rule or the session's policy decides | `Answered` |
//! | | It asks in a turn that has settled | `Superseded` |
//! | `Pending` | The first [`Tx::answer`](crate::Tx::answer) | `Answered` |
//! | `Pending` | The agent withdraws it, or its turn ends | `Superseded` |
//!
//! `Answered` and `Superseded` are final. An answer reaches the agent through an
//! [`AnswerDelivery`](crate::AnswerDelivery), which is stored in the same transaction.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::refuse;
use crate::form::{Form, Values, Withheld};
use crate::{
    InteractionId, RequestId, Result, SessionId, SessionKey, Timestamp, ToolCall, TurnId, TurnKey,
    WorkspaceId,
};

/// What is being asked.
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
#[non_exhaustive]
pub enum InteractionKind {
    /// Permission to use a tool.
    Approval,
    /// Something that only a person knows.
    Question,
    /// Approval of a plan, after which the same turn goes on.
    Plan,
}

/// Whether an interaction still waits.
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
#[non_exhaustive]
pub enum InteractionStatus {
    /// It waits for an answer.
    Pending,
    /// It has its answer.
    Answered,
    /// The agent withdrew it, or its turn settled.
    Superseded,
}

/// What picking an option means.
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
#[non_exhaustive]
pub enum OptionKind {
    /// Allow this one use.
    AllowOnce,
    /// Allow this use and others like it.
    AllowAlways,
    /// Refuse this one use.
    RejectOnce,
    /// Refuse this use and others like it.
    RejectAlways,
    /// Neither an approval nor a refusal.
    #[serde(other)]
    Other,
}

impl OptionKind {
    fn action(self) -> Option<Action> {
        match self {
            Self::AllowOnce | Self::AllowAlways => Some(Action::Approve),
            Self::RejectOnce | Self::RejectAlways => Some(Action::Deny),
            Self::Other => None,
        }
    }
}

/// One answer that the agent offers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct InteractionOption {
    /// The agent's id for it.
    pub id: String,
    /// Its label.
    pub name: String,
    /// What it means.
    pub kind: OptionKind,
}

impl InteractionOption {
    /// The option `id`, labeled `name`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, kind: OptionKind) -> Self {
        Self { id: id.into(), name: name.into(), kind }
    }
}

/// What the agent asks. It never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Request))]
#[non_exhaustive]
pub struct InteractionRequest {
    /// The runtime's id for it, unique in the turn.
    pub request: RequestId,
    /// What is being asked.
    pub kind: InteractionKind,
    /// One line that says what it is about.
    pub title: String,
    /// The tool call that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<Box<ToolCall>>,
    /// The answers on offer. With none, any answer will do.
    pub options: Vec<InteractionOption>,
    /// For a form, the JSON Schema of its answer: an object of one level.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
}

impl InteractionRequest {
    /// A request with no tool and no options.
    pub fn new(request: RequestId, kind: InteractionKind, title: impl Into<String>) -> Self {
        Self { request, kind, title: title.into(), tool: None, options: Vec::new(), schema: None }
    }

    /// Its fields, if it is a form.
    pub fn form(&self) -> Option<Form> {
        self.schema.as_ref().map(Form::read)
    }

    /// The answer that fills in this form with `values`. It still holds any secret ones.
    ///
    /// # Errors
    ///
    /// Those of [`Form::complete`], and `invalid_argument` if this is no form.
    pub fn fill(&self, values: Values) -> Result<Answer> {
        let Some(form) = self.form() else {
            refuse!(InvalidArgument, "this question is no form; answer it with a choice");
        };
        Ok(Answer::from(Action::Approve).with_data(form.complete(values)?.into()))
    }

    /// The answer that a person means by `choice`: an option's id, `allow` or `deny`. For a
    /// form, any other text is the value of its first field.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if that is not on offer.
    pub fn choose(&self, choice: &str) -> Result<Answer> {
        if let Some(option) = self.options.iter().find(|option| option.id == choice) {
            return Ok(Answer::picking(option));
        }
        if let Some(form) = self.form() {
            let is_on_offer = || {
                form.fields.first().is_some_and(|it| {
                    !it.choices.is_empty() && form.parse([(it.name.as_str(), choice)]).is_ok()
                })
            };
            let declines = ["deny", "decline"].iter().any(|word| choice.eq_ignore_ascii_case(word));
            if choice == "deny" || (declines && !is_on_offer()) {
                return self.answer_for(Action::Deny).ok_or_else(|| self.no_such_option(choice));
            }
            let first = form.fields.first().map_or("", |field| field.name.as_str());
            return self.fill(form.parse((choice != "allow").then_some((first, choice)))?);
        }
        let answer = match choice {
            "allow" => self.answer_for(Action::Approve),
            "deny" => self.answer_for(Action::Deny),
            _ if self.options.is_empty() => Some(Answer::default().with_data(choice.into())),
            _ => None,
        };
        answer.ok_or_else(|| self.no_such_option(choice))
    }

    /// The answer that allows or denies this one use.
    ///
    /// Options are picked by kind, never by position. A denial needs no option, but an approval
    /// is never widened to an `allow_always` one.
    pub fn answer_for(&self, action: Action) -> Option<Answer> {
        let kind = match action {
            Action::Approve => OptionKind::AllowOnce,
            Action::Deny => OptionKind::RejectOnce,
        };
        match self.options.iter().find(|option| option.kind == kind) {
            Some(option) => Some(Answer::picking(option)),
            None => (action == Action::Deny || self.options.is_empty()).then(|| action.into()),
        }
    }

    /// Refuses an answer that picks an option which is not on offer, or does not fit the form.
    pub(crate) fn check(&self, answer: &Answer) -> Result<()> {
        if let Some(picked) = &answer.option
            && !self.options.is_empty()
            && !self.options.iter().any(|option| &option.id == picked)
        {
            return Err(self.no_such_option(picked));
        }
        if let Some(form) = self.form() {
            let withheld = answer.withheld.as_ref().map_or(&[][..], |withheld| &withheld.fields);
            match (answer.action, &answer.data) {
                (Some(Action::Deny), None) => {}
                (Some(Action::Approve), None) => form.check_storable(&Values::new(), withheld)?,
                (Some(Action::Approve), Some(Value::Object(values))) => {
                    form.check_storable(values, withheld)?
                }
                _ => {
                    refuse!(InvalidArgument, "approve a form with an object of values, or deny it")
                }
            }
        }
        match &answer.follow_up {
            Some(_) if answer.action == Some(Action::Approve) => {
                refuse!(InvalidArgument, "a message can only go with a denial")
            }
            Some(text) => crate::PromptContent::new(text.clone()).check(),
            None => Ok(()),
        }
    }

    fn no_such_option(&self, choice: &str) -> crate::Error {
        let offered: Vec<_> = self.options.iter().map(|option| option.id.as_str()).collect();
        crate::ErrorCode::InvalidArgument.because(format!(
            "{choice:?} is not an answer to this question; choose one of: {}",
            offered.join(", ")
        ))
    }
}

/// Whether an answer says yes or no.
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
pub enum Action {
    /// Yes.
    Approve,
    /// No.
    Deny,
}

/// The answer to an interaction.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    /// Yes or no.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// The id of the option that was picked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub option: Option<String>,
    /// Anything else that the agent asked for. For a form, its values that are not secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// What stands for the secret values of a form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Box<Withheld>>,
    /// With a denial, the prompt to send next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<String>,
}

impl Answer {
    fn picking(option: &InteractionOption) -> Self {
        Self { action: option.kind.action(), option: Some(option.id.clone()), ..Self::default() }
    }

    /// This answer with free-form `data`.
    #[must_use]
    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }
}

impl From<Action> for Answer {
    fn from(action: Action) -> Self {
        Self { action: Some(action), ..Self::default() }
    }
}

/// Who or what gave an answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Decider {
    /// A person, or a program acting for one.
    User,
    /// The host, because a consult may only read.
    Consult,
    /// A permission rule.
    Rule {
        /// The rule, as text.
        rule: String,
    },
    /// The session's approval policy.
    Policy {
        /// The policy.
        policy: crate::Policy,
    },
    /// The host, because its turn [declines](crate::QuestionPolicy::Decline) questions.
    QuestionPolicy,
}

/// What became of an answer at the agent.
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
pub enum Disposition {
    /// The agent got it.
    Answered,
    /// The request was gone.
    Superseded,
}

/// Something that the agent asked, and what became of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Interaction {
    /// The id, unique in the store.
    pub id: InteractionId,
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The session.
    pub session: SessionId,
    /// The turn.
    pub turn: TurnId,
    /// What was asked.
    #[serde(flatten)]
    pub asked: InteractionRequest,
    /// Whether it still waits.
    pub status: InteractionStatus,
    /// The answer that won.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// Who or what gave that answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided: Option<Decider>,
    /// When it was asked.
    pub created_at: Timestamp,
}

impl Interaction {
    /// The id of the interaction that the runtime calls `request` in `turn`.
    pub fn id_for(turn: &TurnKey, request: &RequestId) -> InteractionId {
        let SessionKey { workspace, id: session } = &turn.session;
        let parts = [workspace.as_str(), session.as_str(), turn.id.as_str(), request.as_str()];
        InteractionId::derived(parts)
    }

    /// The key of its turn.
    pub fn turn_key(&self) -> TurnKey {
        SessionKey::new(&self.workspace, &self.session).turn(&self.turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offering(options: &[(&str, OptionKind)]) -> InteractionRequest {
        let options = options.iter().map(|(id, kind)| InteractionOption::new(*id, *id, *kind));
        let request =
            InteractionRequest::new(RequestId::labeled("r", 1), InteractionKind::Approval, "run");
        InteractionRequest { options: options.collect(), ..request }
    }

    #[test]
    fn allow_and_deny_pick_by_kind() {
        let request = offering(&[
            ("always", OptionKind::AllowAlways),
            ("no", OptionKind::RejectOnce),
            ("once", OptionKind::AllowOnce),
        ]);
        assert_eq!(request.choose("allow").unwrap().option.unwrap(), "once");
        assert_eq!(request.choose("deny").unwrap().option.unwrap(), "no");
        assert_eq!(request.choose("once").unwrap(), request.choose("allow").unwrap());
        assert!(request.choose("maybe").unwrap_err().message.contains("always, no, once"));
    }

    #[test]
    fn allow_is_never_widened_but_deny_always_works() {
        let request = offering(&[("always", OptionKind::AllowAlways)]);
        assert!(request.choose("allow").is_err());
        assert_eq!(request.choose("deny").unwrap(), Action::Deny.into());
    }
}
