//! Starting collaborations, and keeping them in step with their targets.

use super::Tx;
use crate::error::refuse;
use crate::options::Choices;
use crate::{
    Asker, ChildKind, Collaboration, CollaborationKind, CollaborationRequest, CollaborationStatus,
    ConversationStart, EventBody, Failure, FailureCode, MessageId, MessageKind, MessageStatus,
    MessageUpdate, NewSession, NodeStatus, Outcome, Prompt, PromptContent, Result, Role, Session,
    SessionId, SessionKey, Submission, TreeLimits, Turn, TurnId, TurnKey, limits,
};

const CARRY_ON: &str = "Carry on with the work from where the conversation left off.";

/// # Collaborations
impl Tx<'_> {
    /// Stores a collaboration with its target session, turn and delivery.
    ///
    /// A repeat returns the collaboration as it now stands, and changes nothing.
    ///
    /// # Errors
    ///
    /// - `not_found` if there is no such source session or turn.
    /// - `conflict` if the request id was used for something else, or the target's name is taken.
    /// - `invalid_argument` if a child has no prompt, or an agent asks for a new root.
    /// - `limit_exceeded` if the tree would pass `limits`, or the prompt is too large.
    /// - `subject_state` if an agent asks outside its turn, the turn to fork is still open, or
    ///   the source's worktree has not been made.
    /// - `cancel_started` if the turn that would be the parent is being canceled.
    pub fn collaborate(
        &mut self,
        request: &CollaborationRequest,
        limits: TreeLimits,
    ) -> Result<Collaboration> {
        let key = request.target();
        if let Some(earlier) = self.rows.collaboration(&key)?
            && self.read().find_session(&key)?.is_some()
        {
            if earlier.digest != request.digest() {
                let id = &request.request;
                refuse!(Conflict, "the request id {id} was used for something else; use a new id");
            }
            return Ok(earlier);
        }
        let content = match (request.kind, request.content.clone()) {
            (CollaborationKind::Fork, content) => content,
            (CollaborationKind::Handoff, None) => Some(PromptContent::new(CARRY_ON)),
            (_, content) => Some(content.unwrap_or_default()),
        };
        content.as_ref().map_or(Ok(()), PromptContent::check)?;

        let source = self.read().session(&request.source)?;
        self.read().check_worktree_made(&source)?;
        let new = NewSession {
            key: key.clone(),
            name: request.name.clone(),
            agent: request.agent.clone().unwrap_or_else(|| source.agent.clone()),
            cwd: request.cwd.clone().unwrap_or_else(|| source.cwd.clone()),
            // The files are on the source's node, unless that is lost.
            node: match self.read().node_status(&source)? {
                NodeStatus::Lost => None,
                NodeStatus::Up | NodeStatus::Unreachable => source.node.clone(),
            },
            // A shared worktree is recorded in each session, and removed with the last of them.
            worktree: if request.cwd.is_some() { &request.worktree } else { &source.worktree }
                .clone(),
            make_worktree: request.cwd.is_some() && request.make_worktree,
            setup: request.setup.clone(),
            uses_host_environment: source.uses_host_environment,
            sandbox: request.sandbox.unwrap_or(source.sandbox),
        };
        let TargetStart { mut target, turn, seed } = if request.kind.makes_a_child() {
            self.prepare_child(request, &source, &new, limits)?
        } else {
            self.prepare_root(request, &source, &new)?
        };
        let Choices { mode, model, options } =
            Choices::new(&None, &request.model, &request.options)?;
        target.choose_mode(mode.or(target.mode.clone()));
        target.agent_set_model &= model.is_none();
        target.model = model.or(target.model);
        // With a prompt, they are kept only once the agent has accepted them.
        if content.is_none() {
            target.options.extend(source.by_own_ids(&options));
        }
        if request.asker == Asker::User {
            target.policy = request.policy.unwrap_or(target.policy);
        }
        self.insert_session(target)?;
        let is_fork_at_a_turn =
            request.kind == CollaborationKind::Fork && request.through.is_some();
        self.prepare_worktree(&new, turn.clone().filter(|_| is_fork_at_a_turn))?;

        let collaboration = Collaboration {
            workspace: key.workspace.clone(),
            kind: request.kind,
            request: request.request.clone(),
            digest: request.digest(),
            source: source.id.clone(),
            source_turn: turn.as_ref().map(|turn| turn.id.clone()),
            target: key.id.clone(),
            target_turn: content.as_ref().map(|_| Prompt::turn_for(&key, &request.request).id),
            status: match content {
                Some(_) => CollaborationStatus::Requested,
                None => CollaborationStatus::Completed,
            },
            answer: None,
            error: None,
            owed: false,
            seed,
            created_at: self.now,
        };
        self.save_collaboration(&collaboration)?;
        if let Some(content) = content {
            let rules = match (request.asker, &turn) {
                (Asker::Agent, Some(turn)) => self.read().permissions(turn)?.rules,
                _ => request.rules.clone(),
            };
            // Whoever attends to the questions of a turn also sees those of its children.
            let questions = match &turn {
                Some(parent) if request.kind.makes_a_child() => {
                    self.read().permissions(parent)?.questions
                }
                _ => None,
            };
            let submission = Submission::new(request.request.clone(), content);
            self.submit(&key, &Submission { rules, options, questions, ..submission })?;
        }
        if request.kind.makes_a_child()
            && source.active_turn.is_none()
            && let Some(opened_for_it) = turn
        {
            self.end_turn(&opened_for_it, Outcome::Completed.into())?;
        }
        Ok(collaboration)
    }

    /// Records that the source's agent has the result of `target`, so its next prompt needs none.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn collect(&mut self, target: &SessionKey) -> Result<()> {
        match self.rows.collaboration(target)?.filter(|found| found.owed) {
            Some(owed) => self.rows.put_collaboration(&Collaboration { owed: false, ..owed }),
            None => Ok(()),
        }
    }

    /// Updates the status of the collaboration whose first turn this is, if there is one.
    pub(crate) fn update_collaboration(&mut self, turn: &Turn) -> Result<()> {
        let key = turn.key();
        let made = self.rows.collaboration(&key.session)?;
        let Some(mut made) = made.filter(|made| made.target_turn.as_ref() == Some(&turn.id)) else {
            return Ok(());
        };
        let Some(status) = made.status.after((&turn.state).into()) else { return Ok(()) };
        made.status = status;
        made.error = turn.result().and_then(|result| result.error.clone());
        if let Some(source_turn) = made.source_turn.clone()
            && status.is_final()
            && made.kind.makes_a_child()
        {
            made.answer = self.final_answer(turn)?;
            made.owed = true;
            let summary = made.summary(&self.read().session(&key.session)?.name);
            let id = MessageId::labeled("result", &made.target);
            let result = MessageUpdate::new(id, Role::System, MessageKind::CollaborationResult);
            let result = result.appending(summary).with_status(match status {
                CollaborationStatus::Failed => MessageStatus::Failed,
                CollaborationStatus::Canceled => MessageStatus::Aborted,
                _ => MessageStatus::Completed,
            });
            self.update_message(&made.source_key().turn(&source_turn), &result)?;
        }
        self.save_collaboration(&made)
    }

    /// The failure of the child that `turn` was opened for. Such a turn has no work of its own.
    pub(super) fn failure_of_sole_task(&self, turn: &Turn) -> Result<Option<Failure>> {
        if turn.dispatched {
            return Ok(None);
        }
        let key = turn.key();
        let mut children = self.rows.children(&key.session)?.into_iter();
        let Some(child) = children.find(|it| turn_opened_for(&key.session, &it.id) == key) else {
            return Ok(None);
        };
        let made = self.rows.collaboration(&child.key())?;
        Ok(made.filter(|made| made.status == CollaborationStatus::Failed).map(|made| {
            let cause = made.error.map(|error| format!(": {error}")).unwrap_or_default();
            FailureCode::ChildFailed.because(format!("its child {} failed{cause}", child.name))
        }))
    }

    fn final_answer(&self, turn: &Turn) -> Result<Option<String>> {
        let Some(id) = &turn.answer else { return Ok(None) };
        let mut text = self.rows.message_text(&turn.key().session, id, limits::RESULT_BYTES)?;
        if crate::text::cut(&mut text, limits::RESULT_BYTES) {
            text.push_str("\n[The answer is cut here. Its session holds the rest.]");
        }
        Ok(Some(text))
    }

    /// A handoff or a fork leaves its source unchanged, so its events go to the target.
    fn save_collaboration(&mut self, made: &Collaboration) -> Result<()> {
        self.rows.put_collaboration(made)?;
        let Collaboration { kind, status, .. } = *made;
        let body = EventBody::CollaborationChanged { kind, target: made.target.clone(), status };
        if kind.makes_a_child() {
            self.emit(&made.source_key(), made.source_turn.as_ref(), body)
        } else {
            self.emit(&made.target_key(), None, body)
        }
    }

    fn prepare_child(
        &mut self,
        request: &CollaborationRequest,
        source: &Session,
        new: &NewSession,
        limits: TreeLimits,
    ) -> Result<TargetStart> {
        let turn = match (source.active_turn_key(), request.asker) {
            (Some(turn), _) => turn,
            (None, Asker::Agent) => {
                refuse!(SubjectState, "your turn has ended; start a child during a turn")
            }
            (None, Asker::User) => {
                let turn = turn_opened_for(&request.source, &new.key.id);
                self.open_turn(&turn)?;
                self.edit_session(&request.source, |session| session.closed = false)?;
                let task = request.content.as_ref().map_or("", |content| &content.text);
                self.record_prompt(
                    &turn,
                    &format!("[{} to {}] {task}", request.kind, new.agent.name),
                )?;
                turn
            }
        };
        let mut target =
            self.build_child(new, &turn, ChildKind::Hosted, request.request.as_str())?;
        self.read().check_tree_limits(&target, limits)?;
        target.sandbox = target.sandbox.narrowed_to(request.sandbox)?;
        // An agent that may only plan must not get its writes done by a child.
        target.read_only |= request.kind == CollaborationKind::Consult
            || (request.asker == Asker::Agent && source.is_in_plan_mode());
        if let Some(level) = request.sandbox.filter(|_| request.asker == Asker::User) {
            target.choose_sandbox(level);
        }
        Ok(TargetStart { target, turn: Some(turn), seed: None })
    }

    fn prepare_root(
        &mut self,
        request: &CollaborationRequest,
        source: &Session,
        new: &NewSession,
    ) -> Result<TargetStart> {
        if request.asker == Asker::Agent {
            refuse!(InvalidArgument, "an agent cannot start a new root session");
        }
        let is_fork = request.kind == CollaborationKind::Fork;
        let named = request.through.as_ref().filter(|_| is_fork);
        let named = named.map(|turn| self.read().resolve_turn(&request.source, turn.as_str()));
        let named = named.transpose()?.map(|turn| turn.id);
        let through = named.as_ref().or(source.last_turn.as_ref());
        let turn = through.map(|id| request.source.turn(id));
        if let Some(turn) = &turn
            && self.read().turn(turn)?.is_open()
            && is_fork
        {
            refuse!(SubjectState, "turn {} is still open; wait, or fork an earlier turn", turn.id);
        }
        let mut target = Session { policy: source.policy, ..self.build_session(new)? };
        if is_fork && target.agent == source.agent {
            target.mode.clone_from(&source.mode);
            target.mode_before_plan.clone_from(&source.mode_before_plan);
            target.model.clone_from(&source.model);
            target.agent_set_model = source.agent_set_model;
            target.options = source.by_own_ids(&source.options);
            if source.info.as_ref().is_some_and(|info| info.can_fork)
                && (&target.node, &target.cwd) == (&source.node, &source.cwd)
            {
                target.context = self.copy_of(source, through)?;
                if matches!(target.context, ConversationStart::Fork(_)) {
                    target.owes_seed = source.owes_seed;
                    target.usage.context_cost = source.usage.context_cost;
                }
            }
        }
        let seed = self.read().history(&request.source, through, true)?;
        Ok(TargetStart { target, turn, seed })
    }

    /// The copy that the agent itself is to make of `source`, up to the turn `through`.
    fn copy_of(&self, source: &Session, through: Option<&TurnId>) -> Result<ConversationStart> {
        if let Some(earlier) = through.filter(|&id| Some(id) != source.last_turn.as_ref()) {
            let point = self.read().turn(&source.key().turn(earlier))?.fork_point;
            return Ok(point.map_or(ConversationStart::Fresh, ConversationStart::ForkAt));
        }
        Ok(match &source.context {
            ConversationStart::Resume(context) => ConversationStart::Fork(context.clone()),
            at_a_point @ ConversationStart::ForkAt(_) => at_a_point.clone(),
            ConversationStart::Fresh | ConversationStart::Fork(_) => ConversationStart::Fresh,
        })
    }
}

/// The turn that an idle `source` opens to hold `child`.
fn turn_opened_for(source: &SessionKey, child: &SessionId) -> TurnKey {
    Prompt::turn_for(source, &crate::ClientRequestId::labeled("for", child))
}

/// A target session that is not stored yet, with the turn and the history that it starts from.
struct TargetStart {
    target: Session,
    turn: Option<TurnKey>,
    seed: Option<String>,
}
