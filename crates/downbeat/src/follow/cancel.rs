//! Ctrl-C and `--timeout` for a turn that this command started.

use std::future::pending;
use std::time::Duration;

use anyhow::{Result, bail};
use downbeat_api::{CancelResponse, CancelState, Client};
use downbeat_domain::{Outcome, TurnRef};
use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Instant;

use crate::exit::{Exit, Refusal};

/// Cancels a turn at the first Ctrl-C or at the deadline, and forces it at the next Ctrl-C.
pub struct Canceler {
    interrupts: Signal,
    deadline: Option<Instant>,
    requests: u32,
    timed_out: bool,
}

impl Canceler {
    /// Starts listening. A Ctrl-C from now on is kept until there is a turn to cancel.
    pub fn listen(timeout: Option<Duration>) -> Result<Self> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let interrupts = signal(SignalKind::interrupt())?;
        Ok(Self { interrupts, deadline, requests: 0, timed_out: false })
    }

    pub fn was_interrupted(&self) -> bool {
        self.requests > 0
    }

    pub fn timed_out(&self) -> bool {
        self.timed_out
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

    /// Stops `turn` when asked. Returns only if that fails, or at a third Ctrl-C.
    pub async fn cancel_when_asked(&mut self, client: &Client, turn: &TurnRef) -> Result<Exit> {
        let cancel = |force| client.cancel(turn.session.as_str(), &turn.turn, force).fuse();
        let mut canceling = std::pin::pin!(Fuse::terminated());
        if self.was_interrupted() {
            canceling.set(cancel(false));
        }
        loop {
            let deadline = self.deadline.filter(|_| self.requests == 0);
            let expiry = async {
                match deadline {
                    Some(deadline) => tokio::time::sleep_until(deadline).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                _ = self.interrupts.recv() => {}
                () = expiry => self.timed_out = true,
                reply = &mut canceling, if !canceling.is_terminated() => match reply? {
                    CancelResponse { error: Some(error), .. } => {
                        let message = format!("the turn could not be canceled, and goes on: {error}");
                        return Err(Refusal::new(error.code, message).into());
                    }
                    // The turn's own events tell how it ended.
                    reply => {
                        // It may have ended in time, and only its closing snapshot was awaited.
                        let was_canceled = reply.turn.and_then(|it| it.outcome) == Some(Outcome::Canceled);
                        self.timed_out &= was_canceled || reply.status != CancelState::AlreadySettled;
                        continue;
                    }
                },
            }
            self.requests += 1;
            if self.requests > 2 {
                bail!("left before the turn was seen to stop; `downbeat ls` shows if it has");
            }
            canceling.set(cancel(self.requests == 2));
        }
    }
}
