//! Following a goal: each of its turns as it comes, the checks between them, and its end.

use std::pin::pin;

use anyhow::{Result, anyhow};
use downbeat_api::{Client, EventsQuery, LogEntry};
use downbeat_domain::goal::LimitMet;
use downbeat_domain::{
    Cursor, EventBody, GoalStatus, GoalView, Timestamp, TurnId, TurnOrigin, TurnRef,
};
use futures_util::StreamExt;

use super::{FollowedTurn, follow};
use crate::commands::Context;
use crate::display;
use crate::exit::Exit;
use crate::terminal::{self, OutputClosed, clean, paint};

/// Shows `first` and the rest of `goal`, until that pauses or ends, or until `leave` does.
pub async fn follow_goal(
    context: &Context,
    client: &Client,
    first: &FollowedTurn,
    goal: &TurnId,
    quiet: bool,
    leave: impl Future<Output = Result<Exit>>,
) -> Result<Exit> {
    let mut view = GoalFollower {
        context,
        client,
        first,
        goal,
        quiet,
        exit: Exit::Done,
        checked_at: None,
        limit: None,
    };
    match view.show(leave).await {
        Err(error) if error.is::<OutputClosed>() => Ok(Exit::BrokenPipe),
        ended => ended,
    }
}

struct GoalFollower<'a> {
    context: &'a Context,
    client: &'a Client,
    first: &'a FollowedTurn,
    goal: &'a TurnId,
    quiet: bool,
    /// How the latest turn ended.
    exit: Exit,
    /// When the latest check that has been shown ended.
    checked_at: Option<Timestamp>,
    /// The latest usage limit that has been shown.
    limit: Option<LimitMet>,
}

impl GoalFollower<'_> {
    async fn show(&mut self, leave: impl Future<Output = Result<Exit>>) -> Result<Exit> {
        let mut leave = pin!(leave);
        if let Some(exit) = self.show_turn(self.first, &mut leave).await? {
            return Ok(exit);
        }
        // A prompt whose predecessor has failed ends without beginning its goal.
        let TurnRef { session, turn } = &self.first.turn;
        if self.exit != Exit::Done
            && self.client.turn(session.as_str(), turn).await?.goal_id.is_none()
        {
            return Ok(self.exit);
        }
        let mut query = EventsQuery::default();
        query.session = Some(self.first.turn.session.to_string());
        query.after = Some(self.first.after.0);
        query.from_turn = self.first.rejoined_turn();
        let mut events = pin!(self.client.events(query));
        // Following a turn has taken over this signal for good.
        let mut terminate = super::terminations()?;
        let mut has_begun = false;
        loop {
            let batch = tokio::select! {
                batch = events.next() => batch.ok_or_else(|| anyhow!("the event stream ended"))??,
                left = &mut leave => return left,
                _ = terminate.recv() => return Ok(Exit::Terminated),
            };
            for entry in &batch {
                if !has_begun {
                    has_begun = entry.event.body == EventBody::TurnStarted
                        && entry.event.turn.as_ref() == Some(&self.first.turn.turn);
                } else if let Some(exit) = self.handle(entry, &mut leave).await? {
                    return Ok(exit);
                }
            }
        }
    }

    /// Returns the exit code if `entry` ends the following.
    async fn handle(
        &mut self,
        LogEntry { event, json, .. }: &LogEntry,
        leave: impl Future<Output = Result<Exit>>,
    ) -> Result<Option<Exit>> {
        let session = self.first.turn.session.as_str();
        match (&event.body, &event.turn) {
            (EventBody::GoalChanged { goal, .. }, _) if &goal.id == self.goal => {
                if self.context.json {
                    terminal::print_json_lines(&format!("{json}\n"))?;
                }
                self.show_check(goal);
                self.show_limit(goal);
                if goal.status == GoalStatus::Active { Ok(None) } else { self.finish(goal).await }
            }
            (EventBody::TurnStarted, Some(id)) => {
                let turn = self.client.turn(session, id).await?;
                // A budget with no check also covers prompts that other callers are following.
                if turn.origin == TurnOrigin::User
                    && self.client.goal(session).await?.check.is_none()
                {
                    return Ok(Some(self.exit));
                }
                let next = FollowedTurn {
                    turn: TurnRef { session: turn.session, turn: turn.id },
                    session_name: self.first.session_name.clone(),
                    after: Cursor(event.cursor.0.saturating_sub(1)),
                    is_queued: false,
                    cancels_on_interrupt: self.first.cancels_on_interrupt,
                };
                self.show_turn(&next, leave).await
            }
            // This fails, unless the event is old and the same request has made the session again.
            (EventBody::SessionRemoved, _) => {
                Ok(self.client.summary(session).await.map(|_| None)?)
            }
            _ => Ok(None),
        }
    }

    /// Returns the exit code if the caller has left meanwhile.
    async fn show_turn(
        &mut self,
        turn: &FollowedTurn,
        leave: impl Future<Output = Result<Exit>>,
    ) -> Result<Option<Exit>> {
        let mut has_left = false;
        let leave = async {
            let left = leave.await;
            has_left = true;
            left
        };
        self.exit = follow(self.context, self.client, turn, self.quiet, leave).await?;
        let is_cut_off = has_left || matches!(self.exit, Exit::Terminated | Exit::BrokenPipe);
        Ok(is_cut_off.then_some(self.exit))
    }

    fn show_check(&mut self, goal: &GoalView) {
        let Some(check) = goal.check.as_ref().filter(|_| !self.context.json) else { return };
        let is_new = std::mem::replace(&mut self.checked_at, check.at) != check.at;
        if self.quiet {
            return;
        }
        if goal.checking {
            terminal::print_stderr(paint::dim(format!(
                "▸ checking: {}",
                clean::line(&check.command)
            )));
        } else if is_new {
            terminal::print_stderr(display::goal::check(check));
        }
    }

    fn show_limit(&mut self, goal: &GoalView) {
        let is_new = std::mem::replace(&mut self.limit, goal.limit.clone()) != goal.limit;
        let line = display::goal::wait(goal).or_else(|| display::goal::hand_off(goal));
        if let Some(line) = line.filter(|_| is_new && !self.context.json) {
            terminal::print_stderr(line);
        }
    }

    /// Shows how the goal stopped and returns the exit code, unless it has been resumed since.
    async fn finish(&self, stopped: &GoalView) -> Result<Option<Exit>> {
        let now = self.client.summary(self.first.turn.session.as_str()).await?.goal;
        let goal = now.as_ref().filter(|now| now.id == stopped.id).unwrap_or(stopped);
        if goal.resumes > stopped.resumes {
            return Ok(None);
        }
        let adds_nothing = goal.check.is_none() && goal.status != GoalStatus::Paused;
        if !(self.context.json || adds_nothing || (self.quiet && goal.status.is_success())) {
            let name = &self.first.session_name;
            terminal::print_stderr(display::goal::ending(self.context, name, goal));
        }
        Ok(Some(goal.into()))
    }
}
