//! Random transactions. Each picks its subject from the store that it runs on, so a list in
//! another order shows as another reply.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use downbeat_conformance::terms::{
    allow, approval, asked, collaboration, deny, ended, entered, id, prompt, said, spawned, update,
    wrote,
};
use downbeat_domain::{
    Agent, AgentInfo, CancelReason, CollaborationKind, Completion, ConversationStart,
    DeliveryOutcome, Disposition, ExitCause, FailureCode, Lease, MessageKind, MessageStatus,
    NewSession, Operation, Outcome, Page, Phase, PlanApproved, PlanDecision, Report, Result, Scope,
    Session, SessionKey, Stopped, TargetOutcome, Task, ToolKind, TreeLimits, TurnKey, Tx,
};
use downbeat_tests::WORKSPACES;
use fastrand::Rng;

/// Its reply as text, or `None` if it found no subject.
type Reply = Result<Option<String>>;
pub type Command = Arc<dyn Fn(&mut Tx<'_>) -> Reply + Send + Sync>;
type Kind = (&'static str, usize, fn(&mut Tx<'_>, &mut Rng) -> Reply);

const TEXTS: [&str; 6] = ["plain words", " ", "a\0b", "日本語 🎉", "'\"\\%_", "Straße\r\n"];

/// Each kind of command, and how many tickets it has in the draw.
const KINDS: [Kind; 15] = [
    ("create", 2, create),
    ("submit", 8, submit),
    ("report", 24, report),
    ("answer", 4, answer),
    ("cancel", 2, cancel),
    ("collaborate", 4, collaborate),
    ("approve plan", 3, approve_plan),
    ("work", 14, work),
    ("stumble", 3, stumble),
    ("lose agent", 2, lose_agent),
    ("resume", 1, |tx, rng| on(any_session(tx, rng)?, |it| tx.resume_queue(&it.key()))),
    ("close", 1, |tx, rng| on(any_session(tx, rng)?, |it| tx.close_session(&it.key()))),
    ("remove", 1, |tx, rng| on(any_session(tx, rng)?, |it| tx.remove_session(&it.key()))),
    ("upkeep", 3, upkeep),
    ("publish", 2, |tx, rng| {
        on(rng.choice(tx.read().rows().outbox(None, 5)?), |event| tx.acknowledge(event.cursor))
    }),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|kind| kind.0)
}

pub fn random(rng: &mut Rng) -> (&'static str, Command) {
    let tickets: Vec<_> = KINDS.iter().flat_map(|kind| std::iter::repeat_n(kind, kind.1)).collect();
    let (&(name, _, run), seed) = (rng.choice(tickets).unwrap(), rng.u64(..));
    (name, Arc::new(move |tx| run(tx, &mut Rng::with_seed(seed))))
}

fn upkeep(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    let (new_name, request, choice) = (id(&name(rng, 9)), id(&name(rng, 99)), rng.u8(..6));
    on(any_session(tx, rng)?, |it| match (it.is_live(), choice) {
        (true, 0) => tx.purge_session(&it.key()),
        (true, 1 | 2) => tx.rename_session(&it.key(), &new_name, &request).map(|()| true),
        (true, _) => tx.trash_session(&it.key(), &request).map(|()| true),
        (false, 0) => tx.purge_deleted(&it.key()),
        (false, _) => tx.restore_session(&it.key(), None, &[], &request).map(|()| true),
    })
}

fn on<S, T: Debug>(subject: Option<S>, act: impl FnOnce(S) -> Result<T>) -> Reply {
    subject.map(|subject| Ok(format!("{:?}", act(subject)?))).transpose()
}

fn one_of<T, const N: usize>(rng: &mut Rng, items: [T; N]) -> T {
    rng.choice(items).unwrap()
}

/// From a small stock, so that ids are often used again.
fn name(rng: &mut Rng, stock: u8) -> String {
    format!("n{}", rng.u8(..stock))
}

fn any_session(tx: &Tx<'_>, rng: &mut Rng) -> Result<Option<Session>> {
    let sessions = tx.read().rows().sessions(&id(one_of(rng, WORKSPACES)), &Page::oldest(99))?;
    Ok(rng.choice(sessions))
}

/// Mostly an open one.
fn any_turn(tx: &Tx<'_>, rng: &mut Rng) -> Result<Option<TurnKey>> {
    let turns = match any_session(tx, rng)? {
        Some(session) if rng.u8(..6) == 0 => {
            tx.read().rows().turns(&session.key(), &Page::newest(3))?
        }
        _ => tx.read().rows().open_turns()?,
    };
    Ok(rng.choice(turns).map(|turn| turn.key()))
}

fn create(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    let key = SessionKey::new(&id(one_of(rng, WORKSPACES)), &id(&name(rng, 4)));
    on(Some(NewSession::new(key, Agent::named("agent"), "/é")), |new| tx.create_session(&new))
}

fn submit(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    let mut submission = prompt(&name(rng, 20));
    submission.content.text.push_str(one_of(rng, TEXTS));
    submission.mode = rng.bool().then(|| "plan".to_owned());
    on(any_session(tx, rng)?, |session| tx.submit(&session.key(), &submission))
}

fn report(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    on(any_turn(tx, rng)?, |turn| {
        let message = format!("{}-{}", turn.id, name(rng, 3));
        let child = SessionKey::new(&turn.session.workspace, &id(&format!("sub-{}", name(rng, 9))));
        let closing = |kind| update(&message, kind).with_status(MessageStatus::Completed);
        let report = match rng.u8(..12) {
            0..=2 => said(&turn, &message, one_of(rng, TEXTS)),
            3 => wrote(&turn, closing(one_of(rng, [MessageKind::Text, MessageKind::Plan]))),
            4 | 5 => asked(&turn, approval(&name(rng, 3), ToolKind::Edit)),
            6 => Report::Withdrawn { turn: turn.to_ref(), request: id(&name(rng, 3)) },
            7 => spawned(&turn, &child.turn(&id("turn")), "spawn"),
            8 => entered(&turn, one_of(rng, [Phase::Running, Phase::Waiting, Phase::Settling])),
            9 => ended(&turn, one_of(rng, [Outcome::Failed, Outcome::Canceled])),
            _ => ended(&turn, Outcome::Completed),
        };
        tx.apply_report(&turn.session, &report)
    })
}

fn answer(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    let answer = one_of(rng, [allow(), deny(None), deny(Some("Try again."))]);
    let pending = tx.read().rows().pending_interactions(&Scope::Store)?;
    on(rng.choice(pending), |asked| tx.answer(&asked.id, &answer, None))
}

fn cancel(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    on(any_turn(tx, rng)?, |turn| tx.cancel(&turn, CancelReason::UserRequested, rng.bool()))
}

fn collaborate(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    use CollaborationKind::{Consult, Delegate, Fork, Handoff};
    let kind = one_of(rng, [Consult, Delegate, Fork, Handoff]);
    on(any_session(tx, rng)?, |source| {
        tx.collaborate(&collaboration(kind, &source.key(), &name(rng, 6)), TreeLimits::default())
    })
}

fn approve_plan(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    let latest = any_session(tx, rng)?.and_then(|it| Some(it.key().turn(it.last_turn.as_ref()?)));
    on(latest, |turn| tx.prepare(&turn, None, PlanDecision::new(id(&name(rng, 2)))))
}

fn claim(tx: &mut Tx<'_>, rng: &mut Rng) -> Result<Option<(Lease, Operation)>> {
    let Some(due) = rng.choice(tx.read().claimable(&Scope::Store, tx.now(), 3)?) else {
        return Ok(None);
    };
    let claimed = tx.claim_in_order(&due, &id("worker"), tx.now() + Duration::from_secs(3))?;
    Ok(claimed.map(|operation| (operation.lease().unwrap(), operation)))
}

/// Claims an operation and completes it.
fn work(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    on(claim(tx, rng)?, |(lease, operation)| {
        let completion: Box<dyn Completion> = match operation.task {
            Task::Deliver(_) => {
                let runtime = tx.register_runtime(&lease.session, &ConversationStart::Fresh)?.id;
                let mut info = AgentInfo::default();
                info.plan_mode = Some("plan".to_owned());
                tx.runtime_ready(&runtime, &info)?;
                let dispatched = tx.dispatch(&lease, &runtime)?;
                Box::new(
                    dispatched.map_or(DeliveryOutcome::Unwanted, |_| DeliveryOutcome::Delivered),
                )
            }
            Task::Cancel(cancel) => {
                let stopped = |target| TargetOutcome::new(target, Outcome::Canceled);
                Box::new(Stopped(cancel.targets.into_iter().map(stopped).collect()))
            }
            Task::ApprovePlan(_) => {
                tx.take_plan_step(&lease)?;
                tx.take_plan_step(&lease)?;
                Box::new(PlanApproved)
            }
            _ => Box::new(Disposition::Answered),
        };
        tx.complete(&lease, completion.as_ref())
    })
}

/// Claims an operation, and does not complete it.
fn stumble(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    let error = FailureCode::RuntimeUnavailable.because(one_of(rng, TEXTS));
    on(claim(tx, rng)?, |(lease, _)| match rng.u8(..4) {
        0 => tx.fail(&lease, &error).map(drop),
        1 => tx.release(&lease, &error, tx.now() + Duration::from_secs(1)).map(drop),
        2 => tx.requeue().map(drop),
        _ => tx.renew(&lease, tx.now() + Duration::from_secs(5)),
    })
}

fn lose_agent(tx: &mut Tx<'_>, rng: &mut Rng) -> Reply {
    on(rng.choice(tx.read().rows().runtimes()?), |runtime| {
        tx.end_runtime(&runtime.id, &one_of(rng, [ExitCause::Vanished, ExitCause::Stopped]))?;
        tx.forget_runtime(&runtime.id)
    })
}
