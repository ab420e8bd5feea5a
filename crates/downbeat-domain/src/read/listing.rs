//! Sessions and turns as clients see them.

use super::{BATCH, Reader, found, no_such_turn};
use crate::text::cut;
use crate::{
    Message, MessageId, NodeStatus, Page, Phase, Prompt, PromptState, Result, Scope, Session,
    SessionKey, SessionStatus, SessionView, Turn, TurnKey, TurnPhase, TurnView, limits,
};

impl Reader<'_> {
    /// A session without its turns.
    pub fn session_summary(&self, session: &Session) -> Result<SessionView> {
        let key = session.key();
        let last = session.last_turn.as_ref().map(|id| self.turn(&key.turn(id))).transpose()?;
        let queue = self.rows.queue(&key)?;
        let made = self.rows.collaboration(&key)?;
        let status = match last.as_ref().map(Turn::phase) {
            Some(Phase::Waiting) => SessionStatus::Waiting,
            Some(Phase::Submitted | Phase::Running | Phase::Settling) => SessionStatus::Running,
            Some(Phase::Settled) | None if session.active_goal().is_some() => {
                SessionStatus::Running
            }
            Some(Phase::Settled) | None if session.closed => SessionStatus::Closed,
            Some(Phase::Settled) | None => SessionStatus::Idle,
        };
        let result = last.as_ref().and_then(Turn::result);
        let sandbox = self.sandbox_in_force(session)?;
        let confinement = session.confinement().filter(|it| it.level == sandbox);
        Ok(SessionView {
            id: session.id.clone(),
            workspace: session.workspace.clone(),
            name: session.name.clone(),
            agent: session.agent.name.clone(),
            cwd: session.cwd.clone(),
            worktree: session.worktree.clone(),
            status,
            stopping: last.as_ref().map_or(Ok(false), |turn| self.is_stopping(turn))?,
            node: session.node.clone(),
            node_status: session.node.as_ref().map(|_| self.node_status(session)).transpose()?,
            root: session.root().clone(),
            parent: session.lineage.as_ref().map(|lineage| lineage.parent.session.clone()),
            parent_turn: session.lineage.as_ref().map(|lineage| lineage.parent.turn.clone()),
            child_kind: session.lineage.as_ref().map(|lineage| lineage.kind),
            collaboration: made.as_ref().map(|made| made.kind),
            source: made.map(|made| made.source),
            children: self.children(&key)?.into_iter().map(|child| child.id).collect(),
            approve: session.policy,
            read_only: session.read_only,
            sandbox,
            sandbox_mechanism: confinement.and_then(|it| it.mechanism),
            mode: session.mode.clone(),
            model: session.model.clone(),
            options: session.options.clone(),
            title: session.title.clone(),
            task: self.task(session, last.as_ref(), &queue)?,
            modes: session.info.iter().flat_map(|info| info.modes.clone()).collect(),
            default_mode: session.default_mode().map(str::to_owned),
            mode_in_force: session.mode_in_force(),
            plan_ready: last.as_ref().is_some_and(|last| session.has_plan_ready(last)),
            can_steer: session.info.as_ref().is_some_and(|info| info.can_steer),
            agent_session: session.conversation_id().map(str::to_owned),
            resume_command: session.resume_command(),
            agent_running: session.runtime.is_some(),
            active_turn: session.active_turn.clone(),
            last_turn: session.last_turn.clone(),
            last_started_at: last.as_ref().map(|turn| turn.created_at),
            last_settled_at: last.as_ref().and_then(|turn| turn.settled_at),
            last_outcome: result.map(|result| result.outcome),
            last_error: result.and_then(|result| result.error.clone()),
            earlier_failure: self.earlier_failure(session)?,
            last_changes: last
                .as_ref()
                .filter(|it| !it.files.is_undone())
                .and_then(|it| it.files.changes),
            can_redo: !session.undos.is_empty(),
            landing: session.worktree.is_some() && self.open_landing(&key)?.is_some(),
            goal: session.goal_view(),
            race: session.race.as_ref().map(|race| race.summary()),
            hold: queue.iter().find_map(Prompt::hold).cloned(),
            schedule: session.schedule.clone(),
            pending: self.rows.pending_interactions(&Scope::Session(key.clone()))?.len(),
            queued: queue.len(),
            paused: queue.iter().filter(|prompt| prompt.state == PromptState::Paused).count(),
            usage: session.usage.clone(),
            created_at: session.created_at,
            updated_at: session.updated_at,
            last_event_at: self.rows.last_event_at(&key)?.unwrap_or(session.updated_at),
            cursor: self.rows.head()?,
            turns: None,
        })
    }

    /// The sessions of `workspace` that have an open turn or an active goal, newest first.
    pub fn active_sessions(&self, workspace: &crate::WorkspaceId) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for turn in self.rows.open_turns()?.iter().filter(|turn| &turn.workspace == workspace) {
            sessions.extend(self.rows.session(&turn.key().session)?);
        }
        for key in self.sessions_between_rounds(None)? {
            if &key.workspace == workspace && sessions.iter().all(|it| it.id != key.id) {
                sessions.extend(self.rows.session(&key)?);
            }
        }
        sessions.sort_by_key(|session| std::cmp::Reverse(session.created_at));
        Ok(sessions)
    }

    /// Summaries of `sessions`. One whose rows are damaged is left out, so that the rest show.
    ///
    /// # Errors
    ///
    /// `store_damaged` if that would leave none, which would look like an empty store.
    pub fn session_summaries(&self, sessions: &[Session]) -> Result<Vec<SessionView>> {
        let mut summaries = Vec::new();
        let mut damage = None;
        for session in sessions {
            match self.session_summary(session) {
                Err(error) if error.code == crate::ErrorCode::StoreDamaged => damage = Some(error),
                summary => summaries.push(summary?),
            }
        }
        damage.filter(|_| summaries.is_empty()).map_or(Ok(summaries), Err)
    }

    /// A session with its turns and its queue.
    ///
    /// The newest turns have their text first; past [`limits::VIEW_BYTES`] it is marked as cut.
    pub fn session_view(&self, key: &SessionKey) -> Result<SessionView> {
        let mut budget = limits::VIEW_BYTES;
        let session = self.session(key)?;
        let mut number = self.turn_count(&session)?;
        let mut turns = Vec::new();
        let mut page = Page::newest(BATCH);
        loop {
            let batch = self.rows.turns(key, &page)?;
            let Some(oldest) = batch.last() else { break };
            page = page.beyond(Some(oldest.id.clone()));
            for turn in &batch {
                number = turn.number.unwrap_or(number);
                turns.push(self.started_view(turn, number, &mut budget)?);
                number = number.saturating_sub(1);
            }
        }
        turns.reverse();
        turns.extend(self.queue_view(key)?);
        Ok(SessionView { turns: Some(turns), ..self.session_summary(&session)? })
    }

    /// A turn, or the prompt that is to become it.
    pub fn turn_view(&self, key: &TurnKey) -> Result<TurnView> {
        let mut budget = limits::VIEW_BYTES;
        if let Some(turn) = self.rows.turn(key)? {
            return self.started_view(&turn, self.turn_number(&turn)?, &mut budget);
        }
        let prompt = found(self.rows.prompt(key)?, || no_such_turn(key))?;
        let mut queue = self.numbered_queue(&key.session)?.into_iter();
        let number = queue.find(|(_, waiting)| waiting.turn == key.id).map(|(number, _)| number);
        self.waiting_view(&prompt, number, &mut budget)
    }

    /// The prompts that wait in a session, the next one first.
    ///
    /// Past [`limits::VIEW_BYTES`], each has only the start of its text.
    pub fn queue_view(&self, key: &SessionKey) -> Result<Vec<TurnView>> {
        self.queue_within(key, limits::VIEW_BYTES)
    }

    /// Like [`Reader::queue_view`], with only the first 160 bytes of each prompt.
    pub fn brief_queue_view(&self, key: &SessionKey) -> Result<Vec<TurnView>> {
        self.queue_within(key, 0)
    }

    fn queue_within(&self, key: &SessionKey, mut budget: usize) -> Result<Vec<TurnView>> {
        let view = |(number, prompt)| self.waiting_view(&prompt, Some(number), &mut budget);
        self.numbered_queue(key)?.into_iter().map(view).collect()
    }

    /// The outcome of a turn; `None` if it is open, or is only a prompt.
    pub fn turn_outcome(&self, key: &TurnKey) -> Result<Option<crate::Outcome>> {
        match self.rows.turn(key)? {
            Some(turn) => Ok(turn.outcome()),
            None => found(self.rows.prompt(key)?, || no_such_turn(key)).map(|_| None),
        }
    }

    /// Whether a turn [is over](Turn::is_over), or its prompt was removed before it began.
    pub fn is_over(&self, key: &TurnKey) -> Result<bool> {
        match self.rows.turn(key)? {
            Some(turn) => Ok(turn.is_over()),
            None => Ok(!found(self.rows.prompt(key)?, || no_such_turn(key))?.is_waiting()),
        }
    }

    /// Whether a session's last turn is over, and nothing will start another by itself.
    pub fn is_at_rest(&self, key: &SessionKey) -> Result<bool> {
        Ok(self.is_between_turns(&self.session(key)?)?
            && self.rows.queue(key)?.iter().all(|prompt| prompt.state != PromptState::Queued))
    }

    /// Whether a session's last turn is over, and only a held prompt could start another.
    pub(crate) fn is_between_turns(&self, session: &Session) -> Result<bool> {
        if session.active_turn.is_some() || !session.reservations.is_empty() {
            return Ok(false);
        }
        session.last_turn.as_ref().map_or(Ok(true), |last| self.is_over(&session.key().turn(last)))
    }

    fn is_stopping(&self, turn: &Turn) -> Result<bool> {
        Ok(turn.is_open() && self.open_cancel(turn)?.is_some())
    }

    /// The waiting prompts, each with the number that its turn would get.
    fn numbered_queue(&self, key: &SessionKey) -> Result<Vec<(u32, Prompt)>> {
        let queue = self.rows.queue(key)?;
        if queue.is_empty() {
            return Ok(Vec::new());
        }
        let next = self.turn_count(&self.session(key)?)?.saturating_add(1);
        Ok((next..=u32::MAX).zip(queue).collect())
    }

    fn started_view(&self, turn: &Turn, number: u32, budget: &mut usize) -> Result<TurnView> {
        let session = turn.key().session;
        let mut truncated = false;
        let mut text_of = |id: &MessageId| {
            let mut text = self.rows.message_text(&session, id, *budget)?;
            truncated |= cut(&mut text, *budget);
            *budget = if truncated { 0 } else { *budget - text.len() };
            Result::<String>::Ok(text)
        };
        let prompt = text_of(&Message::prompt_id(&turn.id))?;
        let mut text = String::new();
        let mut page = Page::oldest(BATCH);
        loop {
            let messages = self.rows.messages(&session, Some(&turn.id), &page)?;
            for message in messages.iter().filter(|it| it.is_answer() && !it.is_retracted()) {
                text.push_str(&text_of(&message.id)?);
            }
            let Some(newest) = messages.last() else { break };
            page = page.beyond(Some(newest.id.clone()));
        }
        let result = turn.result();
        Ok(TurnView {
            id: turn.id.clone(),
            number: Some(number),
            origin: turn.origin,
            goal_id: turn.goal.clone(),
            hold: None,
            session: turn.session.clone(),
            prompt,
            phase: turn.phase().into(),
            outcome: result.map(|result| result.outcome),
            error: result.and_then(|result| result.error.clone()),
            stop_reason: result.and_then(|result| result.stop_reason.clone()),
            text,
            truncated,
            paused: false,
            held: turn.is_held(),
            stopping: self.is_stopping(turn)?,
            unreachable: turn.is_open()
                && self.node_status(&self.session(&session)?)? != NodeStatus::Up,
            planned: turn.planned,
            usage: turn.usage.clone(),
            changes: turn.files.changes,
            changes_error: turn.changes_error(),
            undone: turn.files.is_undone(),
            rewound: turn.files.rewound,
            created_at: turn.created_at,
            settled_at: turn.settled_at,
        })
    }

    fn waiting_view(
        &self,
        prompt: &Prompt,
        number: Option<u32>,
        budget: &mut usize,
    ) -> Result<TurnView> {
        let is_enough = |start: &&String| start.len() <= limits::LABEL_BYTES || *budget == 0;
        let mut text = match prompt.preview.as_ref().filter(is_enough) {
            Some(preview) => preview.clone(),
            None => self.prompt_content(&prompt.key())?.text,
        };
        let truncated = cut(&mut text, limits::LABEL_BYTES.max(*budget));
        *budget = if truncated { 0 } else { budget.saturating_sub(text.len()) };
        Ok(TurnView {
            id: prompt.turn.clone(),
            number,
            origin: prompt.origin,
            goal_id: prompt.goal.as_ref().map(|_| prompt.turn.clone()),
            hold: prompt.hold().cloned(),
            session: prompt.session.clone(),
            prompt: text,
            phase: if prompt.is_waiting() { TurnPhase::Queued } else { TurnPhase::Removed },
            outcome: None,
            error: None,
            stop_reason: None,
            text: String::new(),
            truncated,
            paused: prompt.state == PromptState::Paused,
            held: false,
            stopping: false,
            unreachable: false,
            planned: false,
            usage: crate::Usage::default(),
            changes: None,
            changes_error: Some("the prompt has not run".to_owned()),
            undone: false,
            rewound: false,
            created_at: prompt.created_at,
            settled_at: None,
        })
    }
}
