//! What ended, what waits, what changed and what it cost, by session, agent and day.
//!
//! # Invariant: each turn is counted once in each table
//!
//! It counts for the root of its tree, for the agent that ran it, and for the day on which it
//! settled, or the last day if it is open. So each of the three tables adds up to the totals.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::standing::standing_of;
use super::tally::tally_of;
use super::{Standing, Tally};
use crate::read::BATCH;
use crate::{
    ErrorCode, GoalView, Page, Reader, Result, ScheduleView, Scope, Session, SessionId, SessionKey,
    SessionName, Timestamp, Turn, TurnOrigin, WorkspaceId, Zone, limits,
};

/// An account of the work in one workspace over a stretch of time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WorkReport {
    /// When that stretch began.
    pub since: Timestamp,
    /// When the report was made.
    pub until: Timestamp,
    /// The time zone of its days.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub time_zone: Zone,
    /// The day of `since`, such as `2027-01-05`.
    pub first_day: String,
    /// The day of `until`.
    pub last_day: String,
    /// The sums over every turn that settled in that time, or is open.
    pub totals: Tally,
    /// The root sessions of those turns, and those that wait. They are in the order of their
    /// standing, and then the latest first.
    pub sessions: Vec<SessionTally>,
    /// How many more such sessions there are. The other figures include them.
    pub omitted: usize,
    /// The sums by agent, the costliest first.
    pub agents: Vec<AgentTally>,
    /// The sums by day, oldest first. A day with no turn is left out.
    pub days: Vec<DayTally>,
    /// The schedules whose latest slot could not be started, and so has no session to show it.
    #[serde(default)]
    pub failing_schedules: Vec<ScheduleView>,
}

/// A root session in a [`WorkReport`], with the sums over its whole tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SessionTally {
    /// Its id.
    pub id: SessionId,
    /// Its name.
    pub name: SessionName,
    /// Its agent's name.
    pub agent: String,
    /// Its title, or else the first line of its first prompt.
    pub task: Option<String>,
    /// Where it stands now.
    pub standing: Standing,
    /// Why, in a phrase for a person. It is empty if there is nothing to add.
    pub summary: String,
    /// Its goal or budget, if that is its latest work.
    pub goal: Option<GoalView>,
    /// When it last took a prompt, or a turn or a goal of it began or ended.
    pub updated_at: Timestamp,
    /// The sums.
    #[serde(flatten)]
    pub tally: Tally,
}

/// The sums over the turns of one agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AgentTally {
    /// Its name.
    pub agent: String,
    /// The sums.
    #[serde(flatten)]
    pub tally: Tally,
}

/// The sums over the turns of one day.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DayTally {
    /// The date, such as `2027-01-05`.
    pub day: String,
    /// The sums.
    #[serde(flatten)]
    pub tally: Tally,
    /// The same by agent, the costliest first.
    pub agents: Vec<AgentTally>,
}

/// The sums so far.
#[derive(Default)]
struct Sums {
    by_root: BTreeMap<SessionId, Tally>,
    by_day_and_agent: BTreeMap<String, BTreeMap<String, Tally>>,
}

/// # Reports
impl Reader<'_> {
    /// An account of `workspace` for the `period` up to `now`, with the days of `zone`.
    ///
    /// It reads every session's record, and the turns of those that were used in that time. A
    /// session whose rows are damaged is not listed.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn work_report(
        &self,
        workspace: &WorkspaceId,
        period: Duration,
        now: Timestamp,
        zone: &Zone,
    ) -> Result<WorkReport> {
        let since = Timestamp::from_millis(
            now.millis() - period.as_millis().try_into().unwrap_or(i64::MAX),
        );
        let mut sums = Sums::default();
        for session in self.sessions_to_report(workspace, since)? {
            let turns = self.turns_since(&session.key(), since)?;
            let shares_folder = !turns.is_empty() && self.shares_parents_folder(&session)?;
            let root = sums.by_root.entry(session.root().clone()).or_default();
            for turn in &turns {
                let tally = tally_of(&session, turn, shares_folder);
                root.add(&tally);
                let day = day_of(turn.settled_at.map_or(now, |at| at.min(now)), zone);
                let agents = sums.by_day_and_agent.entry(day).or_default();
                agents.entry(session.agent_of(turn).to_owned()).or_default().add(&tally);
            }
        }

        let mut by_agent = BTreeMap::<String, Tally>::new();
        for (agent, tally) in sums.by_day_and_agent.values().flatten() {
            by_agent.entry(agent.clone()).or_default().add(tally);
        }
        let days = sums.by_day_and_agent.into_iter().map(|(day, agents)| DayTally {
            day,
            tally: total(&agents),
            agents: costliest_first(agents),
        });
        let mut sessions = self.session_tallies(workspace, sums.by_root, since, zone)?;
        let omitted = sessions.len().saturating_sub(limits::REPORTED_SESSIONS);
        sessions.truncate(limits::REPORTED_SESSIONS);
        let mut failing_schedules = self.schedule_views(workspace)?;
        failing_schedules.retain(|it| it.last.as_ref().is_some_and(|run| run.error.is_some()));
        failing_schedules.truncate(limits::REPORTED_SESSIONS);
        Ok(WorkReport {
            failing_schedules,
            since,
            until: now,
            time_zone: zone.clone(),
            first_day: day_of(since, zone),
            last_day: day_of(now, zone),
            totals: total(&by_agent),
            sessions,
            omitted,
            agents: costliest_first(by_agent),
            days: days.collect(),
        })
    }

    /// The sessions that were used from `since` on, and older ones that are at work or wait.
    fn sessions_to_report(
        &self,
        workspace: &WorkspaceId,
        since: Timestamp,
    ) -> Result<Vec<Session>> {
        let operations = self.rows.open_operations(&Scope::Workspace(workspace.clone()))?;
        let awaited = BTreeSet::from_iter(operations.iter().map(|it| &it.session().id));
        let is_wanted = |session: &Session| {
            session.updated_at >= since
                || session.active_turn.is_some()
                || session.goal.as_ref().is_some_and(|goal| goal.status.is_open())
                || awaited.contains(&session.id)
        };
        let mut wanted = Vec::new();
        let mut page = Page::newest(BATCH);
        loop {
            let sessions = self.sessions(workspace, &page)?;
            let Some(oldest) = sessions.last() else { return Ok(wanted) };
            page = page.beyond(Some(oldest.id.clone()));
            wanted.extend(sessions.into_iter().filter(is_wanted));
        }
    }

    /// A session's turns that are open or settled from `since` on. An imported one has no true time.
    fn turns_since(&self, key: &SessionKey, since: Timestamp) -> Result<Vec<Turn>> {
        let is_recent = |turn: &Turn| turn.settled_at.is_none_or(|at| at >= since);
        let mut recent = Vec::new();
        let mut page = Page::newest(BATCH);
        loop {
            let turns = self.rows.turns(key, &page)?;
            let oldest = turns.last().filter(|it| is_recent(it)).map(|it| it.id.clone());
            let is_counted = |turn: &Turn| is_recent(turn) && turn.origin != TurnOrigin::Import;
            recent.extend(turns.into_iter().filter(is_counted));
            if oldest.is_none() {
                return Ok(recent);
            }
            page = page.beyond(oldest);
        }
    }

    fn session_tallies(
        &self,
        workspace: &WorkspaceId,
        by_root: BTreeMap<SessionId, Tally>,
        since: Timestamp,
        zone: &Zone,
    ) -> Result<Vec<SessionTally>> {
        let mut listed = Vec::new();
        for (id, tally) in by_root {
            let row = match self.session_tally(&SessionKey::new(workspace, &id), tally, zone) {
                Ok(Some(row)) => row,
                Ok(None) => continue,
                Err(error) if error.code == ErrorCode::StoreDamaged => continue,
                Err(error) => return Err(error),
            };
            let has_ended_since = row.goal.as_ref().is_some_and(|it| it.ended_at >= Some(since));
            let is_pending = matches!(
                row.standing,
                Standing::NeedsYou | Standing::Working | Standing::Scheduled
            );
            if row.tally.turns > 0 || has_ended_since || is_pending {
                listed.push(row);
            }
        }
        listed.sort_by_key(|row| (row.standing, Reverse(row.updated_at)));
        Ok(listed)
    }

    fn session_tally(
        &self,
        key: &SessionKey,
        tally: Tally,
        zone: &Zone,
    ) -> Result<Option<SessionTally>> {
        let view = self.session_summary(&self.session(key)?)?;
        let questions = match view.active_turn {
            Some(_) => self.rows.pending_interactions(&Scope::Tree(key.clone()))?.len(),
            None => 0,
        };
        Ok(standing_of(&view, questions, zone).map(|(standing, summary)| SessionTally {
            id: view.id,
            name: view.name,
            agent: view.agent,
            task: view.title.or(view.task),
            standing,
            summary,
            goal: view.goal.filter(|goal| goal.current),
            updated_at: view.updated_at,
            tally,
        }))
    }
}

fn total(parts: &BTreeMap<String, Tally>) -> Tally {
    let mut total = Tally::default();
    parts.values().for_each(|part| total.add(part));
    total
}

fn costliest_first(by_agent: BTreeMap<String, Tally>) -> Vec<AgentTally> {
    let mut agents =
        Vec::from_iter(by_agent.into_iter().map(|(agent, tally)| AgentTally { agent, tally }));
    let cost = |it: &AgentTally| it.tally.cost.unwrap_or(0.0);
    agents.sort_by(|one, other| cost(other).total_cmp(&cost(one)));
    agents
}

fn day_of(time: Timestamp, zone: &Zone) -> String {
    zone.local(time).date().to_string()
}
