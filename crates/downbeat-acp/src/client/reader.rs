//! Feeds an agent's stdout to the conversation.

use downbeat_domain::FailureCode;
use tokio::net::unix::pipe;
use tokio::time::{sleep, timeout};

use super::{Client, State};
use crate::call::LaunchPlan;
use crate::limits;
use crate::lines::Lines;
use crate::process::{Stderr, Tree};

pub struct Reader<'a> {
    pub client: &'a Client,
    pub plan: &'a LaunchPlan,
    pub tree: Tree,
    pub stdout: Lines<pipe::Receiver>,
    pub stderr: &'a Stderr,
}

impl Reader<'_> {
    /// Reads until the agent has closed its stdout, or has broken a limit.
    pub async fn run(mut self) {
        while self.fill().await {
            loop {
                let (stdout, client) = (&mut self.stdout, self.client);
                match client.update(|state| feed(stdout, state)) {
                    FeedResult::All => break,
                    FeedResult::TurnBegan => client.watch_own_turn().await,
                    FeedResult::TurnStopped => self.end_stopped_turns().await,
                    FeedResult::Fault => return,
                }
            }
            // Lets the reports so far be taken, however fast the agent writes.
            tokio::task::yield_now().await;
        }
    }

    /// Waits for room in the outbox and for output, and returns false at the end of it.
    async fn fill(&mut self) -> bool {
        let client = self.client;
        let filled = loop {
            let more = async {
                client.until(|state| !state.conversation.outbox.is_full()).await;
                self.stdout.fill().await
            };
            let silence_in_a_turn = async {
                client
                    .until(|State { conversation, .. }| {
                        !conversation.is_idle() || conversation.awaits_waking
                    })
                    .await;
                sleep(limits::TOOL_CALL_LAG / 2).await;
            };
            tokio::select! {
                biased;
                filled = more => break filled,
                () = client.until(|state| state.exit.is_some()) => {
                    // Drain the pipe, but not for ever: an unrelated process may hold it open.
                    break timeout(limits::EXIT_GRACE, self.stdout.fill()).await.unwrap_or(Ok(false));
                }
                () = silence_in_a_turn => {
                    let all_is_read = || is_drained(&self.stdout);
                    let has_stopped_turns = client.update(|State { conversation, .. }| {
                        conversation.watermark.advance(all_is_read);
                        if all_is_read() {
                            conversation.on_silence();
                        }
                        conversation.has_stopped_turns()
                    });
                    if has_stopped_turns {
                        self.end_stopped_turns().await;
                    }
                }
            }
        };
        filled.inspect_err(|error| tracing::warn!(%error, "cannot read the agent")).unwrap_or(false)
    }

    async fn end_stopped_turns(&self) {
        let since = self.client.inspect(|state| state.conversation.commands_to_kill());
        if let Some(since) = since {
            let servers = self.plan.mcp_servers.iter().map(|server| server.command.clone());
            self.tree.clone().kill_since(since, servers.collect()).await;
        }
        self.client.restore_settings().await;
        self.client.update(|state| state.conversation.report_stopped(|| self.stderr.take_unseen()));
    }
}

fn is_drained(stdout: &Lines<pipe::Receiver>) -> bool {
    rustix::io::ioctl_fionread(stdout.source()) == Ok(0)
}

enum FeedResult {
    All,
    /// The agent was idle, and has begun a turn by itself.
    TurnBegan,
    TurnStopped,
    Fault,
}

/// Feeds the lines that have been read, as one change of state.
fn feed(stdout: &mut Lines<pipe::Receiver>, state: &mut State) -> FeedResult {
    let conversation = &mut state.conversation;
    let was_idle = conversation.is_idle();
    let fault = loop {
        match stdout.buffered() {
            Ok(Some(line)) => conversation.receive(line),
            Ok(None) => {
                conversation.watermark.advance(|| is_drained(stdout));
                return FeedResult::All;
            }
            Err(_) => {
                let limit = limits::LINE_BYTES >> 20;
                let message =
                    format!("the agent wrote a line of over {limit} MiB, and was stopped");
                break FailureCode::LineTooLong.because(message);
            }
        }
        if conversation.peer.stdin_blocked {
            break FailureCode::AgentError
                .because("the agent no longer read its stdin, and was stopped");
        }
        if conversation.has_stopped_turns() {
            return FeedResult::TurnStopped;
        }
        if was_idle && !conversation.is_idle() {
            return FeedResult::TurnBegan;
        }
    };
    state.fault = Some(fault);
    FeedResult::Fault
}
