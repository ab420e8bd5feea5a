//! What people and programs ask of the host.

use downbeat_domain::{
    Action, Agent, Answer, Answered, Asker, ClientRequestId, Collaboration, CollaborationKind,
    CollaborationRequest, InteractionId, InteractionStatus, NewSession, Operation, Outcome, Policy,
    PromptContent, Result, SessionId, SessionKey, Submission, TurnKey, WorkspaceId,
};
use downbeat_host::{Caller, Canceled, Destination, Host, Submit};

use crate::audit::Record;
use crate::dice::Dice;

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Submit(SessionKey, Submission),
    Answer(InteractionId, Answer),
    Cancel(TurnKey, bool),
    Collaborate(Box<CollaborationRequest>),
    ApprovePlan(TurnKey, ClientRequestId),
    Resume(SessionKey),
    Close(SessionKey),
    /// A second worker, which competes with the host's own.
    Step,
}

/// What a client is told when its command is accepted.
#[derive(Debug)]
pub enum Told {
    Submitted(TurnKey),
    Answered(Box<Answered>),
    Canceled(Box<Canceled>),
    Collaborating(Box<Collaboration>),
    PlanApproved(Box<Operation>),
    Done,
}

/// The `n`th root that clients send prompts to. Two of them differ only in their workspace.
pub fn root(n: u32) -> SessionKey {
    SessionKey::new(&WorkspaceId::labeled("ws", n / 2), &SessionId::labeled("root", n % 2))
}

impl Command {
    /// A command that fits the record, or did a moment ago. Its `serial` makes its text unique.
    pub fn invent(record: &Record, roots: u32, serial: usize, dice: &mut Dice) -> Option<Self> {
        type Maker = fn(&Record, ClientRequestId, &mut Dice) -> Option<Command>;
        let request = ClientRequestId::labeled("request", serial);
        if record.sessions.is_empty() || dice.chance(220) {
            return Some(Self::submit(root(dice.within(0..=roots - 1)), request, dice));
        }
        let makers: [(u32, Maker); 8] = [
            (5, |record, request, dice| {
                Some(Self::submit(any_session(record, dice)?, request, dice))
            }),
            (35, Self::answer),
            (14, Self::cancel),
            (18, Self::collaborate),
            (12, Self::approve_plan),
            (6, |record, _, dice| any_session(record, dice).map(Self::Resume)),
            (3, |record, _, dice| any_session(record, dice).map(Self::Close)),
            (7, |_, _, _| Some(Self::Step)),
        ];
        dice.weighted(makers)?(record, request, dice)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Submit(..) => "submit",
            Self::Answer(..) => "answer",
            Self::Cancel(..) => "cancel",
            Self::Collaborate(request) => request.kind.into(),
            Self::ApprovePlan(..) => "approve plan",
            Self::Resume(_) => "resume",
            Self::Close(_) => "close",
            Self::Step => "step",
        }
    }

    pub async fn send_to(&self, host: &Host) -> Result<Told> {
        let caller = Caller::default();
        Ok(match self.clone() {
            Self::Submit(key, submission) => {
                let new = Destination::New(NewSession::new(key, Agent::named("agent"), "/"));
                Told::Submitted(host.submit(Submit::new(new, submission)).await?)
            }
            Self::Answer(id, answer) => Told::Answered(host.answer(&id, answer).await?.into()),
            Self::Cancel(turn, force) => Told::Canceled(host.cancel(&turn, force).await?.into()),
            Self::Collaborate(request) => {
                Told::Collaborating(host.collaborate(*request, &caller).await?.into())
            }
            Self::ApprovePlan(turn, key) => {
                Told::PlanApproved(host.approve_plan(&turn, key, &caller).await?.into())
            }
            Self::Resume(key) => host.resume_queue(&key).await.map(|_| Told::Done)?,
            Self::Close(key) => host.close(&key).await.map(|()| Told::Done)?,
            Self::Step => host.step().await.map(|()| Told::Done)?,
        })
    }

    fn submit(session: SessionKey, request: ClientRequestId, dice: &mut Dice) -> Self {
        let mut submission = Submission::new(request.clone(), PromptContent::new(request.as_str()));
        submission.policy =
            Some(dice.one_of([Policy::Ask, Policy::Ask, Policy::Reads, Policy::None]));
        submission.mode = dice.chance(300).then(|| "plan".to_owned());
        submission.allow_restart = dice.chance(600);
        Self::Submit(session, submission)
    }

    fn answer(record: &Record, request: ClientRequestId, dice: &mut Dice) -> Option<Self> {
        let is_late = dice.chance(150);
        let asked = record.interactions.values();
        let asked =
            dice.pick(asked.filter(|it| is_late || it.status == InteractionStatus::Pending))?;
        let mut answer = Answer::from(dice.one_of([Action::Approve, Action::Deny]));
        if answer.action == Some(Action::Deny) && dice.chance(600) {
            answer.follow_up = Some(request.to_string());
        }
        Some(Self::Answer(asked.id.clone(), answer))
    }

    fn cancel(record: &Record, _: ClientRequestId, dice: &mut Dice) -> Option<Self> {
        let turn = if dice.chance(150) {
            dice.pick(record.prompts.keys())
        } else {
            dice.pick(record.turns.iter().filter(|(_, turn)| turn.is_open()).map(|(key, _)| key))
        };
        Some(Self::Cancel(turn?.clone(), dice.chance(200)))
    }

    fn collaborate(record: &Record, id: ClientRequestId, dice: &mut Dice) -> Option<Self> {
        use CollaborationKind::{Consult, Delegate, Fork, Handoff};
        let kind = dice.weighted([(8, Delegate), (3, Consult), (1, Handoff), (1, Fork)])?;
        let may_be_idle = kind == Fork || dice.chance(200);
        let sources = record.sessions.values().filter(|it| may_be_idle || it.active_turn.is_some());
        let mut request = CollaborationRequest::new(kind, dice.pick(sources)?.key(), id.clone());
        request.content = Some(PromptContent::new(id.as_str()));
        if kind.makes_a_child() && dice.chance(500) {
            request.asker = Asker::Agent;
        }
        Some(Self::Collaborate(Box::new(request)))
    }

    fn approve_plan(record: &Record, key: ClientRequestId, dice: &mut Dice) -> Option<Self> {
        let latest =
            record.sessions.values().filter_map(|it| Some(it.key().turn(it.last_turn.as_ref()?)));
        let has_plan = |key: &TurnKey| {
            record.turns[key].planned && record.turns[key].outcome() == Some(Outcome::Completed)
        };
        Some(Self::ApprovePlan(dice.pick(latest.filter(has_plan))?, key))
    }
}

fn any_session(record: &Record, dice: &mut Dice) -> Option<SessionKey> {
    dice.pick(record.sessions.keys()).cloned()
}
