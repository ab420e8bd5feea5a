//! Raising and closing interactions.

use super::Tx;
use crate::error::refuse;
use crate::{
    Action, Answer, AnswerDelivery, Decider, EventBody, Interaction, InteractionKind,
    InteractionRequest, InteractionStatus, MessageUpdate, Phase, RequestId, Result, Scope,
    ToolCall, TurnKey, TurnState,
};

impl Tx<'_> {
    /// Stores what the agent asks, and answers it if a rule or the policy does.
    ///
    /// Returns `false` for a repeat.
    pub(crate) fn open_interaction(
        &mut self,
        key: &TurnKey,
        request: &InteractionRequest,
    ) -> Result<bool> {
        let turn = self.read().turn(key)?;
        let id = Interaction::id_for(key, &request.request);
        if let Some(earlier) = self.rows.interaction(&id)? {
            if &earlier.asked != request {
                refuse!(
                    Conflict,
                    "request {} was asked before with other content",
                    request.request
                );
            }
            return Ok(false);
        }

        let decision = if turn.is_open() { self.decide(key, request)? } else { None };
        let status = match (turn.is_open(), &decision) {
            (false, _) => InteractionStatus::Superseded,
            (true, Some(_)) => InteractionStatus::Answered,
            (true, None) => InteractionStatus::Pending,
        };
        let (answer, decided) = decision.unzip();
        let interaction = Interaction {
            id,
            workspace: turn.workspace,
            session: turn.session,
            turn: turn.id,
            asked: request.clone(),
            status,
            answer: answer.clone(),
            decided,
            created_at: self.happened_at,
        };
        self.rows.put_interaction(&interaction)?;
        let opened = EventBody::InteractionOpened { interaction: Box::new(interaction.clone()) };
        self.emit_on(key, opened)?;
        if status == InteractionStatus::Pending {
            self.move_turn(key, Phase::Waiting)?;
        } else {
            self.announce_closed(interaction)?;
        }
        if let Some(answer) = answer {
            self.prepare(key, None, AnswerDelivery::new(request.request.clone(), answer))?;
        }
        Ok(true)
    }

    /// Supersedes a request that the agent no longer waits for. Returns whether it was pending.
    pub(crate) fn withdraw(&mut self, turn: &TurnKey, request: &RequestId) -> Result<bool> {
        let interaction = self.rows.interaction(&Interaction::id_for(turn, request))?;
        match interaction.filter(|found| found.status == InteractionStatus::Pending) {
            Some(pending) => self.close_interaction(pending, None).map(|_| true),
            None => Ok(false),
        }
    }

    pub(crate) fn supersede_pending(&mut self, turn: &TurnKey) -> Result<()> {
        let pending = self.pending_in(turn)?;
        pending.into_iter().try_for_each(|pending| self.close_interaction(pending, None).map(drop))
    }

    /// Closes a pending interaction with a user's `answer`, or as superseded.
    pub(crate) fn close_interaction(
        &mut self,
        pending: Interaction,
        answer: Option<Answer>,
    ) -> Result<Interaction> {
        let turn = pending.turn_key();
        let (status, decided) = match answer {
            Some(_) => (InteractionStatus::Answered, Some(Decider::User)),
            None => (InteractionStatus::Superseded, None),
        };
        let interaction = Interaction { status, answer, decided, ..pending };
        self.rows.put_interaction(&interaction)?;
        self.announce_closed(interaction.clone())?;
        if self.read().turn(&turn)?.state == TurnState::Waiting
            && self.pending_in(&turn)?.is_empty()
        {
            self.move_turn(&turn, Phase::Running)?;
        }
        Ok(interaction)
    }

    fn announce_closed(&mut self, mut interaction: Interaction) -> Result<()> {
        let turn = interaction.turn_key();
        let action = interaction.answer.as_ref().and_then(|answer| answer.action);
        let call = interaction.asked.tool.take().and_then(|tool| tool.call);
        if action == Some(Action::Deny) {
            self.edit_turn(&turn, |turn| turn.denied = true)?;
            call.map_or(Ok(()), |call| self.mark_denied(&turn, &call))?;
        }
        if action.is_some() && interaction.asked.kind == InteractionKind::Plan {
            let id = interaction.id.clone();
            self.edit_session(&turn.session, |session| session.answered_plan = Some(id))?;
        }
        self.emit_on(&turn, EventBody::InteractionClosed { interaction: Box::new(interaction) })
    }

    /// Marks the open tool call `call` as denied. Its agent will only say that it failed.
    fn mark_denied(&mut self, turn: &TurnKey, call: &str) -> Result<()> {
        let is_it = |tool: &ToolCall| tool.call.as_deref() == Some(call) && !tool.denied;
        let mut open = self.rows.open_messages(turn)?;
        open.retain(|message| message.tool.as_ref().is_some_and(is_it));
        // An agent may reuse an id, and then nothing says which of its calls was meant.
        let [message] = open.as_slice() else { return Ok(()) };
        let update = MessageUpdate::new(message.id.clone(), message.role, message.kind);
        let denied = ToolCall { denied: true, ..ToolCall::default() };
        self.update_message(turn, &update.with_tool(denied))
    }

    fn decide(
        &self,
        turn: &TurnKey,
        request: &InteractionRequest,
    ) -> Result<Option<(Answer, Decider)>> {
        let permissions = self.read().permissions(turn)?;
        let cwd = self.read().session(&turn.session)?.cwd;
        let Some((action, decider)) = permissions.decide(request, &cwd) else { return Ok(None) };
        Ok(match request.answer_for(action) {
            Some(answer) => Some((answer, decider)),
            // No option allows just this once. A person must choose, but a consult asks nobody.
            None if permissions.read_only => {
                request.answer_for(Action::Deny).map(|denial| (denial, Decider::Consult))
            }
            None => None,
        })
    }

    fn pending_in(&self, turn: &TurnKey) -> Result<Vec<Interaction>> {
        let mut pending = self.rows.pending_interactions(&Scope::Session(turn.session.clone()))?;
        pending.retain(|interaction| interaction.turn == turn.id);
        Ok(pending)
    }
}
