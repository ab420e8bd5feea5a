//! Simulated agents and keepers. The audit compares the record with what these really did.

mod keeper;
mod moves;
mod talk;

use downbeat_domain::{
    Confinement, ConversationStart, FailureCode, RuntimeId, SandboxMechanism, Timestamp, TurnKey,
};
use downbeat_ports::{Launch, Output, RuntimeError, RuntimeResult};

pub use self::keeper::{End, Job, Keeper, OnCancel};
use crate::ports::Call;
use crate::random::Random;

#[derive(Clone, Default)]
pub struct Agents {
    /// Oldest first, with those that are dead or released.
    pub keepers: Vec<Keeper>,
}

impl Agents {
    pub fn keeper(&self, id: &RuntimeId) -> Option<&Keeper> {
        self.keepers.iter().find(|keeper| &keeper.id == id && !keeper.is_released)
    }

    pub fn living(&mut self) -> impl Iterator<Item = &mut Keeper> {
        self.keepers.iter_mut().filter(|keeper| keeper.is_alive)
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.keepers.iter().flat_map(|keeper| &keeper.jobs)
    }

    pub fn job(&self, turn: &TurnKey) -> Option<&Job> {
        self.jobs().find(|job| {
            job.turn.session.workspace == turn.session.workspace && job.is(&turn.to_ref())
        })
    }

    /// Whether `call` can be answered now.
    pub fn can_serve(&self, id: &RuntimeId, call: &Call) -> bool {
        match (self.keeper(id).filter(|keeper| keeper.is_alive), call) {
            (None, _) | (_, Call::IsAlive) => true,
            (Some(keeper), _) if keeper.is_frozen => false,
            (Some(keeper), &Call::Reports(after)) => keeper.last_report() > after,
            (Some(_), _) => true,
        }
    }

    /// `misbehavior_rate` is how many agents in a thousand misbehave.
    pub fn serve(
        &mut self,
        id: &RuntimeId,
        call: &Call,
        now: Timestamp,
        misbehavior_rate: u32,
        random: &mut Random,
    ) -> RuntimeResult<Output> {
        if let (Call::Start(launch), None) = (call, self.keeper(id)) {
            self.launch(id, launch, misbehavior_rate, random);
        }
        let keeper = self.keepers.iter_mut().find(|keeper| &keeper.id == id && !keeper.is_released);
        match (keeper, call) {
            (Some(keeper), _) => keeper.serve(call, now, random),
            (None, Call::IsAlive) => Ok(Box::new(false)),
            (None, Call::Release) => Ok(Box::new(())),
            (None, _) => Err(RuntimeError::Gone),
        }
    }

    fn launch(
        &mut self,
        id: &RuntimeId,
        launch: &Launch,
        misbehavior_rate: u32,
        random: &mut Random,
    ) {
        let mut keeper = Keeper::new(id.clone(), launch.session.clone(), self.keepers.len());
        keeper.agent.clone_from(&launch.agent.name);
        keeper.info.context = match &launch.context {
            ConversationStart::Resume(context) => context.clone(),
            _ => format!("context-{}", self.keepers.len()),
        };
        (keeper.info.can_resume, keeper.info.can_fork) = (random.chance(850), random.chance(500));
        keeper.info.can_steer = random.chance(800);
        keeper.info.options = Some(Vec::new());
        keeper.info.plan_mode = Some("plan".to_owned());
        // Some runtimes know nothing of sandboxes.
        let sandbox = launch.sandbox.as_ref().filter(|_| keeper.serial % 5 != 4);
        keeper.info.sandbox =
            sandbox.map(|it| Confinement::enforced(it, SandboxMechanism::Landlock));
        keeper.on_cancel = random.one_of([OnCancel::StopsAtOnce, OnCancel::StopsLater]);
        if random.chance(misbehavior_rate) {
            keeper.on_cancel = random.one_of([
                OnCancel::Ignores,
                OnCancel::Refuses,
                OnCancel::LosesState,
                OnCancel::ReportsLate,
            ]);
        }
        if random.chance(misbehavior_rate / 4) {
            let code = match launch.context {
                _ if launch.sandbox.is_some() && keeper.serial.is_multiple_of(2) => {
                    FailureCode::StartFailedInSandbox
                }
                ConversationStart::Fresh => FailureCode::AgentStartFailed,
                _ => FailureCode::ContextLost,
            };
            (keeper.refusal, keeper.is_alive) = (Some(code.because("it did not start")), false);
        }
        self.keepers.push(keeper);
    }
}
