//! What people and programs ask of the host.

use std::time::Duration;

use downbeat_domain::form::Values;
use downbeat_domain::operation::{UndoKind, UndoRequest};
use downbeat_domain::{
    Action, Agent, AgentOption, Answer, Answered, Asker, Budget, Check, ClientRequestId,
    Collaboration, CollaborationKind, CollaborationRequest, ErrorCode, GoalSpec, InteractionId,
    InteractionStatus, Landing, NewEntrant, NewRace, NewSchedule, NewSession, OnLimit, Operation,
    Outcome, Policy, ProjectSetup, PromptContent, Result, SandboxLevel, SessionId, SessionKey,
    Steered, Submission, TurnId, TurnKey, WorkspaceId, Worktree,
};
use downbeat_host::{Caller, CancelReport, Destination, Host, Submit};
use serde_json::json;

use crate::audit::Record;
use crate::random::Random;

/// What every secret starts with, and no other text holds.
pub const SECRET: &str = "hush-";
/// What the text of every edit starts with.
pub const EDITED: &str = "edited ";
/// What the check of every goal starts with.
pub const GOAL: &str = "goal of ";
/// What the prompt of every race starts with. Each entrant gets the same.
pub const RACE: &str = "race ";
/// What the name of a protected file holds: those are the files that the second root writes.
pub const PROTECTED: &str = ".root:1.";

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Submit(SessionKey, Submission),
    Answer(InteractionId, Answer),
    Steer(SessionKey, Submission),
    EditQueued(TurnKey, ClientRequestId),
    DropQueued(TurnKey, ClientRequestId),
    Cancel(TurnKey, bool),
    Collaborate(Box<CollaborationRequest>),
    ApprovePlan(TurnKey, ClientRequestId),
    Resume(SessionKey),
    Close(SessionKey),
    ResumeGoal(SessionKey, Budget, ClientRequestId),
    CancelGoal(SessionKey, TurnId),
    Race(Box<NewRace>),
    CancelRace(SessionKey),
    Land(SessionKey, Box<Landing>),
    StopLanding(SessionKey),
    Undo(SessionKey, UndoRequest),
    AddSchedule(Box<NewSchedule>),
    /// A second worker, which competes with the host's own.
    Step,
}

/// The reply to a client when its command is accepted.
#[derive(Debug)]
pub enum Reply {
    Submitted(TurnKey),
    Answered(Box<Answered>),
    Steered(Steered),
    Canceled(Box<CancelReport>),
    Collaborating(Box<Collaboration>),
    PlanApproved(Box<Operation>),
    Done,
}

/// The `n`th root that clients send prompts to. Two of them differ only in their workspace.
pub fn root(n: u32) -> SessionKey {
    SessionKey::new(&WorkspaceId::labeled("ws", n / 2), &SessionId::labeled("root", n % 2))
}

/// The session to make for `key`. The last root works in a worktree.
fn new_root(key: SessionKey) -> NewSession {
    let mut new = NewSession::new(key, Agent::named("agent"), "/");
    if new.key == root(2) {
        let worktree = worktree_for(&new.key);
        new.cwd = worktree.path.clone();
        new.worktree = Some(worktree);
        new.make_worktree = true;
        new.setup = Some(ProjectSetup::new("setup".into(), true));
    }
    new
}

fn worktree_for(session: &SessionKey) -> Worktree {
    Worktree::new("/".into(), format!("/{}", session.id), session.id.to_string())
}

impl Command {
    /// A random command that fits the record. Its `serial` makes its text unique.
    pub fn random(record: &Record, roots: u32, serial: usize, random: &mut Random) -> Option<Self> {
        type Maker = fn(&Record, ClientRequestId, &mut Random) -> Option<Command>;
        let request = ClientRequestId::labeled("request", serial);
        if record.sessions.is_empty() || random.chance(220) {
            return Some(Self::submit(root(random.within(0..=roots - 1)), request, random));
        }
        let makers: [(u32, Maker); 19] = [
            (5, |record, request, random| {
                Some(Self::submit(any_session(record, random)?, request, random))
            }),
            (35, Self::answer),
            (16, Self::steer),
            (6, Self::change_queue),
            (14, Self::cancel),
            (18, Self::collaborate),
            (60, Self::approve_plan),
            (25, Self::land),
            (4, |record, _, random| {
                let landing = record.open_operations().filter(|it| it.landing().is_some());
                Some(Self::StopLanding(random.pick(landing)?.session().clone()))
            }),
            (2, crate::schedules::add),
            (6, crate::schedules::hold),
            (25, Self::undo),
            (20, Self::resume_goal),
            (3, Self::race),
            (1, |record, _, random| {
                let entrants = record.sessions.values().filter(|it| it.race.is_some());
                Some(Self::CancelRace(random.pick(entrants)?.key()))
            }),
            (3, |record, _, random| {
                let session =
                    random.pick(record.sessions.values().filter(|it| it.goal.is_some()))?;
                Some(Self::CancelGoal(session.key(), session.goal.as_ref()?.id.clone()))
            }),
            (6, |record, _, random| any_session(record, random).map(Self::Resume)),
            (3, |record, _, random| any_session(record, random).map(Self::Close)),
            (7, |_, _, _| Some(Self::Step)),
        ];
        random.weighted(makers)?(record, request, random)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Submit(..) => "submit",
            Self::Answer(..) => "answer",
            Self::Steer(..) => "steer",
            Self::EditQueued(..) => "edit queued",
            Self::DropQueued(..) => "drop queued",
            Self::Cancel(..) => "cancel",
            Self::Collaborate(request) => request.kind.into(),
            Self::ApprovePlan(..) => "approve plan",
            Self::Resume(_) => "resume",
            Self::Close(_) => "close",
            Self::Undo(..) => "undo",
            Self::ResumeGoal(..) => "resume goal",
            Self::CancelGoal(..) => "cancel goal",
            Self::Race(_) => "race",
            Self::CancelRace(_) => "cancel race",
            Self::Land(..) => "land",
            Self::StopLanding(_) => "stop landing",
            Self::AddSchedule(_) => "add schedule",
            Self::Step => "step",
        }
    }

    pub async fn send_to(&self, host: &Host) -> Result<Reply> {
        let caller = Caller::default();
        Ok(match self.clone() {
            Self::Submit(key, submission) => {
                let new = Destination::New(new_root(key));
                Reply::Submitted(host.submit(Submit::new(new, submission)).await?)
            }
            Self::Answer(id, answer) => Reply::Answered(host.answer(&id, answer).await?.into()),
            Self::Steer(key, message) => Reply::Steered(host.steer(&key, message, &caller).await?),
            Self::EditQueued(turn, request) => {
                let text = format!("{EDITED}{request}");
                host.edit_queued(&turn.session, turn.id.to_string(), text, request).await?;
                Reply::Done
            }
            Self::DropQueued(turn, request) => {
                host.drop_queued(&turn.session, turn.id.to_string(), request).await?;
                Reply::Done
            }
            Self::Cancel(turn, force) => Reply::Canceled(host.cancel(&turn, force).await?.into()),
            Self::Collaborate(request) => {
                Reply::Collaborating(host.collaborate(*request, &caller).await?.into())
            }
            Self::ApprovePlan(turn, key) => {
                Reply::PlanApproved(host.approve_plan(&turn, key, &caller).await?.into())
            }
            Self::Resume(key) => host.resume_queue(&key).await.map(|_| Reply::Done)?,
            Self::Close(key) => host.close(&key).await.map(|()| Reply::Done)?,
            Self::Undo(key, request) => host.undo(&key, request).await.map(|_| Reply::Done)?,
            Self::ResumeGoal(key, budget, request) => {
                host.resume_goal(&key, budget, request, &caller).await.map(|_| Reply::Done)?
            }
            Self::CancelGoal(key, goal) => {
                host.cancel_goal(&key, Some(goal), false).await.map(|_| Reply::Done)?
            }
            Self::Race(race) => host.start_race(*race, &caller).await.map(|_| Reply::Done)?,
            Self::CancelRace(key) => host.cancel_race(&key, false).await.map(|_| Reply::Done)?,
            Self::Land(key, landing) => match host.land(&key, *landing, &caller).await {
                // The landing has ended in doubt, and a retry would be told the same.
                Err(error) if error.code == ErrorCode::Io => Reply::Done,
                ended => ended.map(|_| Reply::Done)?,
            },
            Self::StopLanding(key) => host.stop_landing(&key).await.map(|_| Reply::Done)?,
            Self::AddSchedule(new) => {
                host.add_schedule(*new, &caller).await.map(|_| Reply::Done)?
            }
            Self::Step => host.step().await.map(|()| Reply::Done)?,
        })
    }

    fn submit(session: SessionKey, request: ClientRequestId, random: &mut Random) -> Self {
        let slash = if random.chance(150) { "/command " } else { "" };
        let content = PromptContent::new(format!("{slash}{request}"));
        let mut submission = Submission::new(request.clone(), content);
        if random.chance(200) {
            submission.options.insert(AgentOption::EFFORT.to_owned(), request.to_string());
        }
        submission.policy =
            Some(random.one_of([Policy::Ask, Policy::Ask, Policy::Reads, Policy::None]));
        let levels = [SandboxLevel::Off, SandboxLevel::Workspace, SandboxLevel::ReadOnly];
        submission.sandbox = random.chance(100).then(|| random.one_of(levels));
        submission.mode = random.chance(300).then(|| "plan".to_owned());
        submission.allow_restart = random.chance(600);
        submission.goal = random.chance(300).then(|| any_goal(&request, random));
        submission.timeout = random.chance(60).then(|| Duration::from_millis(any_millis(random)));
        Self::Submit(session, submission)
    }

    fn resume_goal(record: &Record, request: ClientRequestId, random: &mut Random) -> Option<Self> {
        let goals = record.sessions.values().filter_map(|it| Some((it, it.goal.as_deref()?)));
        let may_be_active = random.chance(150);
        let (session, goal) =
            random.pick(goals.filter(|(_, it)| may_be_active || !it.is_active()))?;
        let mut budget = any_budget(random);
        budget.max_turns = Some(goal.turns + random.within(0..=3));
        budget.max_cost = goal.spec.budget.max_cost.map(|cost| 2.0 * cost);
        Some(Self::ResumeGoal(session.key(), budget, request))
    }

    fn race(record: &Record, request: ClientRequestId, random: &mut Random) -> Option<Self> {
        // A second race would thin out all else that happens in a history.
        if record.sessions.values().any(|session| session.race.is_some()) {
            return None;
        }
        let entrants = random.within(2..=3);
        let mut goal = any_goal(&request, random);
        goal.until = Some(format!("{GOAL}{request}"));
        goal.protect.clear();
        goal.budget.max_turns = Some(entrants + random.within(0..=4));
        let content = PromptContent::new(format!("{RACE}{request}"));
        let mut race = NewRace::new("race", Submission::new(request.clone(), content));
        race.submission.goal = Some(goal);
        for index in 0..entrants as usize {
            let key = NewRace::key_of(&root(0).workspace, &request, index);
            let worktree = worktree_for(&key);
            let mut new = NewSession::new(key, Agent::named("agent"), &worktree.path);
            new.worktree = Some(worktree);
            new.make_worktree = true;
            race.entrants.push(NewEntrant::new(new, None));
        }
        Some(Self::Race(Box::new(race)))
    }

    fn answer(record: &Record, request: ClientRequestId, random: &mut Random) -> Option<Self> {
        let is_late = random.chance(150);
        let asked = record.interactions.values();
        let asked =
            random.pick(asked.filter(|it| is_late || it.status == InteractionStatus::Pending))?;
        let mut answer = Answer::from(random.one_of([Action::Approve, Action::Deny]));
        if answer.action == Some(Action::Deny) && random.chance(600) {
            answer.follow_up = Some(request.to_string());
        }
        if answer.action == Some(Action::Approve) && asked.asked.schema.is_some() {
            answer.data = Some(json!({ "token": format!("{SECRET}{request}") }));
        }
        Some(Self::Answer(asked.id.clone(), answer))
    }

    fn steer(record: &Record, request: ClientRequestId, random: &mut Random) -> Option<Self> {
        let may_be_idle = random.chance(150);
        let sessions =
            record.sessions.values().filter(|it| may_be_idle || it.active_turn.is_some());
        let content = PromptContent::new(request.as_str());
        Some(Self::Steer(random.pick(sessions)?.key(), Submission::new(request, content)))
    }

    fn change_queue(record: &Record, id: ClientRequestId, random: &mut Random) -> Option<Self> {
        let turn = random.pick(record.prompts.values().filter(|it| it.is_waiting()))?.key();
        Some(if random.chance(700) {
            Self::EditQueued(turn, id)
        } else {
            Self::DropQueued(turn, id)
        })
    }

    fn cancel(record: &Record, _: ClientRequestId, random: &mut Random) -> Option<Self> {
        let turn = if random.chance(150) {
            random.pick(record.prompts.keys())
        } else {
            random.pick(record.turns.iter().filter(|(_, turn)| turn.is_open()).map(|(key, _)| key))
        };
        Some(Self::Cancel(turn?.clone(), random.chance(200)))
    }

    fn collaborate(record: &Record, id: ClientRequestId, random: &mut Random) -> Option<Self> {
        use CollaborationKind::{Consult, Delegate, Fork, Handoff};
        let kind = random.weighted([(8, Delegate), (3, Consult), (1, Handoff), (1, Fork)])?;
        let may_be_idle = kind == Fork || random.chance(200);
        let sources = record.sessions.values().filter(|it| may_be_idle || it.active_turn.is_some());
        let mut request = CollaborationRequest::new(kind, random.pick(sources)?.key(), id.clone());
        request.content = Some(PromptContent::new(id.as_str()));
        if kind.makes_a_child() && random.chance(500) {
            request.asker = Asker::Agent;
        }
        if random.chance(200) {
            let worktree = worktree_for(&request.target());
            request.cwd = Some(worktree.path.clone());
            request.worktree = Some(worktree);
            request.make_worktree = true;
        }
        Some(Self::Collaborate(Box::new(request)))
    }

    fn undo(record: &Record, key: ClientRequestId, random: &mut Random) -> Option<Self> {
        let is_idle = |turn: &TurnKey| record.sessions[&turn.session].active_turn.is_none();
        let turns =
            record.turns.iter().filter(|(key, it)| it.files.before.is_some() && is_idle(key));
        let (turn, _) = random.pick(turns)?;
        let kind =
            random.one_of([UndoKind::Undo, UndoKind::Undo, UndoKind::Redo, UndoKind::Rewind]);
        let mut request = UndoRequest::new(kind, key);
        request.turn = (kind != UndoKind::Redo).then(|| turn.id.to_string());
        request.force = random.chance(200);
        Some(Self::Undo(turn.session.clone(), request))
    }

    fn land(record: &Record, key: ClientRequestId, random: &mut Random) -> Option<Self> {
        let sessions = record.sessions.values();
        let idle = sessions.filter(|it| it.worktree.is_some() && it.active_turn.is_none());
        let mut landing = Landing::new(key);
        landing.message = Some("work".into());
        landing.check = Some(Check::new("check".into(), true));
        landing.max_fixes = random.within(0..=2);
        Some(Self::Land(random.pick(idle)?.key(), Box::new(landing)))
    }

    fn approve_plan(record: &Record, key: ClientRequestId, random: &mut Random) -> Option<Self> {
        let latest =
            record.sessions.values().filter_map(|it| Some(it.key().turn(it.last_turn.as_ref()?)));
        let has_plan = |key: &TurnKey| {
            record.turns[key].planned && record.turns[key].outcome() == Some(Outcome::Completed)
        };
        Some(Self::ApprovePlan(random.pick(latest.filter(has_plan))?, key))
    }
}

fn any_goal(request: &ClientRequestId, random: &mut Random) -> GoalSpec {
    let mut goal = GoalSpec::default();
    goal.budget = any_budget(random);
    goal.on_limit = OnLimit::from(random.one_of(["stop", "wait", "other"]).to_owned());
    if random.chance(800) {
        goal.until = Some(format!("{GOAL}{request}"));
        goal.protect.extend(random.chance(200).then(|| format!("*{PROTECTED}*")));
    }
    goal
}

/// Limits that are low enough to be reached in a short history.
fn any_budget(random: &mut Random) -> Budget {
    let mut budget = Budget::default();
    budget.max_turns = random.chance(600).then(|| random.within(1..=4));
    budget.max_cost = random.chance(300).then(|| random.within(1..=4).into());
    budget.max_tokens = random.chance(150).then(|| random.within(1..=4).into());
    budget.max_time_ms = random.chance(200).then(|| any_millis(random));
    budget
}

fn any_millis(random: &mut Random) -> u64 {
    let most = random.one_of([500, 60_000]);
    random.within(1..=most).into()
}

fn any_session(record: &Record, random: &mut Random) -> Option<SessionKey> {
    random.pick(record.sessions.keys()).cloned()
}

/// The receipt that a keeper gives for the secret among `values`, if there is one.
pub fn receipt_for(values: &Values) -> Option<String> {
    Some(values.get("token")?.as_str()?.strip_prefix(SECRET)?.to_owned())
}
