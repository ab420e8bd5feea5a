//! Ctrl-C for a turn or a goal that this command started.

use anyhow::{Result, bail};
use downbeat_api::Client;
use downbeat_domain::TurnRef;
use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Instant;

use crate::exit::{Exit, Refusal};

/// Cancels a turn at the first Ctrl-C, and forces it at the next.
pub struct Canceler {
    interrupts: Signal,
    /// When the host's timeout runs out, at the earliest.
    deadline: Option<Instant>,
    requests: u32,
}

impl Canceler {
    /// Starts listening. A Ctrl-C from now on is kept until there is a turn to cancel.
    pub fn listen(timeout: Option<std::time::Duration>) -> Result<Self> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let interrupts = signal(SignalKind::interrupt())?;
        Ok(Self { interrupts, deadline, requests: 0 })
    }

    pub fn was_interrupted(&self) -> bool {
        self.requests > 0
    }

    /// Whether a cancel that is seen now is to be put down to the timeout.
    pub fn timed_out(&self) -> bool {
        !self.was_interrupted() && self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Waits for the request that stores the prompt. Only a second Ctrl-C gives that up.
    pub async fn wait_for_reply<T>(
        &mut self,
        request: impl Future<Output = downbeat_api::Result<T>>,
    ) -> Result<T> {
        let second_interrupt = async {
            while self.requests < 2 {
                self.interrupts.recv().await;
                self.requests += 1;
            }
        };
        tokio::select! {
            reply = request => Ok(reply?),
            () = second_interrupt => bail!("left before the daemon replied; `downbeat ls` shows if it took the prompt"),
        }
    }

    /// Stops `turn` when asked, with the rest of its goal if it `begins_goal`. Returns only if that
    /// fails, or at a third Ctrl-C.
    pub async fn cancel_when_asked(
        &mut self,
        client: &Client,
        turn: &TurnRef,
        begins_goal: bool,
    ) -> Result<Exit> {
        let cancel = |force| cancel(client, turn, begins_goal, force).fuse();
        let mut canceling = std::pin::pin!(Fuse::terminated());
        if self.was_interrupted() {
            canceling.set(cancel(false));
        }
        loop {
            tokio::select! {
                _ = self.interrupts.recv() => {}
                // The turn's own events tell how it ended.
                reply = &mut canceling, if !canceling.is_terminated() => {
                    reply?;
                    continue;
                }
            }
            self.requests += 1;
            if self.requests > 2 {
                bail!("left before the turn was seen to stop; `downbeat ls` shows if it has");
            }
            canceling.set(cancel(self.requests == 2));
        }
    }
}

async fn cancel(client: &Client, turn: &TurnRef, begins_goal: bool, force: bool) -> Result<()> {
    let session = turn.session.as_str();
    let reply = client.cancel(session, &turn.turn, force).await?;
    if let Some(error) = reply.error {
        let message = format!("the turn could not be canceled, and goes on: {error}");
        return Err(Refusal::new(error.code, message).into());
    }
    // A prompt that was removed from the queue has begun no goal.
    if begins_goal && reply.turn.is_some_and(|turn| turn.outcome.is_some()) {
        client.cancel_goal(session, &turn.turn, force).await?;
    }
    Ok(())
}
