//! [`Rows`] on PostgreSQL.

use downbeat_domain::{
    Collaboration, Cursor, Event, Interaction, InteractionStatus, Message, MessageStatus, Node,
    Operation, OperationRow, Prompt, PromptContent, Result, Rows, Runtime, RuntimeId,
    ScheduleRecord, Session, SessionKey, Turn, TurnKey, index_terms,
};
use downbeat_ports::adapter::codec::{
    name_column, schedule_columns, session_columns, turn_columns,
};
use downbeat_ports::adapter::json;

use super::read::message_columns;
use super::{Transaction, bigint, sql};
use crate::connection::Call;

/// What erasing a row counts as. PostgreSQL only marks it, so its size hardly matters.
const ROW_BYTES: usize = 256;

fn nullable_text(id: Option<&impl ToString>) -> Option<String> {
    id.map(ToString::to_string)
}

impl Rows for Transaction<'_> {
    fn put_session(&mut self, session: &Session) -> Result<()> {
        let key = [session.workspace.as_str(), session.id.as_str()];
        let record = json(session)?;
        self.put(&key, session, |is_new| {
            Call::new(if is_new { sql::ADD_SESSION } else { sql::PUT_SESSION }, key)
                .and(name_column(session).into_owned())
                .and(session.root().to_string())
                .and(nullable_text(session.lineage.as_ref().map(|lineage| &lineage.parent.session)))
                .and(nullable_text(session.node.as_ref()))
                .and(session.started_in().as_bytes().to_vec())
                .and(record)
        });
        Ok(())
    }

    fn delete_session(&mut self, key: &SessionKey) -> Result<()> {
        self.0.get_mut().unlogged.retain(|event| &event.session_key() != key);
        self.delete(Call::new(sql::DELETE_SESSION, session_columns(key)));
        self.delete(Call::new(sql::DELETE_EVENTS, session_columns(key)));
        Ok(())
    }

    fn erase(&mut self, key: &SessionKey, mut budget: usize) -> Result<usize> {
        use sql::{ERASE_EVENTS, ERASE_MESSAGES, ERASE_OPERATIONS, ERASE_PROMPTS, ERASE_TURNS};
        let state = self.0.get_mut();
        state.writes += 1;
        state.cached.clear();
        for sql in [ERASE_EVENTS, ERASE_MESSAGES, ERASE_OPERATIONS, ERASE_PROMPTS, ERASE_TURNS] {
            if budget > 0 {
                let limit = bigint(budget.div_ceil(ROW_BYTES));
                let erased = self.query(Call::new(sql, session_columns(key)).and(limit))?;
                budget = budget.saturating_sub(erased.len() * ROW_BYTES);
            }
        }
        Ok(budget.saturating_sub(ROW_BYTES))
    }

    fn put_turn(&mut self, turn: &Turn) -> Result<()> {
        let key = turn.key();
        let call = Call::new(sql::PUT_TURN, turn_columns(&key))
            .and(nullable_text(turn.parent.as_ref().map(|parent| &parent.session)))
            .and(nullable_text(turn.parent.as_ref().map(|parent| &parent.turn)))
            .and(turn.is_open())
            .and(json(turn)?);
        self.put(&turn_columns(&key), turn, |_| call);
        Ok(())
    }

    fn put_prompt(&mut self, prompt: &Prompt) -> Result<()> {
        let key = prompt.key();
        let call = Call::new(sql::PUT_PROMPT, turn_columns(&key))
            .and(prompt.is_waiting())
            .and(prompt.position)
            .and(json(prompt)?);
        self.put(&turn_columns(&key), prompt, |_| call);
        Ok(())
    }

    fn put_prompt_content(&mut self, key: &TurnKey, content: &PromptContent) -> Result<()> {
        self.write(Call::new(sql::PUT_PROMPT_CONTENT, turn_columns(key)).and(json(content)?));
        Ok(())
    }

    fn put_message(&mut self, message: &Message) -> Result<()> {
        let session = message.session_key();
        let key = message_columns(&session, &message.id);
        let call = Call::new(sql::PUT_MESSAGE, key)
            .and(message.turn.to_string())
            .and(message.status == MessageStatus::Open)
            .and(json(message)?);
        self.put(&key, message, |_| call);
        Ok(())
    }

    fn index_message(&mut self, message: &Message) -> Result<()> {
        let words = Vec::from_iter(index_terms(&message.search_text(self)?));
        let call =
            Call::new(sql::INDEX_MESSAGE, message_columns(&message.session_key(), &message.id));
        self.write(call.and(words));
        Ok(())
    }

    fn put_interaction(&mut self, interaction: &Interaction) -> Result<()> {
        let call = Call::new(sql::PUT_INTERACTION, turn_columns(&interaction.turn_key()))
            .and(interaction.id.to_string())
            .and(interaction.status == InteractionStatus::Pending)
            .and(json(interaction)?);
        self.put(&[interaction.id.as_str()], interaction, |_| call);
        Ok(())
    }

    fn put_operation(&mut self, operation: &Operation) -> Result<()> {
        let OperationRow { id, subject, open, created_at, progress, payload } =
            operation.try_into()?;
        self.put(&[subject.turn.session.workspace.as_str(), id.as_str()], operation, |is_new| {
            let sql = if is_new { sql::ADD_OPERATION } else { sql::PUT_OPERATION };
            Call::new(sql, turn_columns(&subject.turn))
                .and(id.to_string())
                .and(<&str>::from(subject.kind))
                .and(nullable_text(subject.request.as_ref()))
                .and(open)
                .and(created_at.millis())
                .and(progress)
                .and(payload)
        });
        Ok(())
    }

    fn put_runtime(&mut self, runtime: &Runtime) -> Result<()> {
        let call = Call::new(sql::PUT_RUNTIME, session_columns(&runtime.session))
            .and(runtime.id.to_string())
            .and(json(runtime)?);
        self.put(&[runtime.id.as_str()], runtime, |_| call);
        Ok(())
    }

    fn delete_runtime(&mut self, id: &RuntimeId) -> Result<()> {
        self.delete(Call::new(sql::DELETE_RUNTIME, [id.as_str()]));
        Ok(())
    }

    fn put_collaboration(&mut self, collaboration: &Collaboration) -> Result<()> {
        let key = collaboration.target_key();
        let call = Call::new(sql::PUT_COLLABORATION, session_columns(&key))
            .and(collaboration.source.to_string())
            .and(collaboration.owed)
            .and(json(collaboration)?);
        self.put(&session_columns(&key), collaboration, |_| call);
        Ok(())
    }

    fn put_node(&mut self, node: &Node) -> Result<()> {
        let call = Call::new(sql::PUT_NODE, [node.id.as_str()]).and(json(node)?);
        self.put(&[node.id.as_str()], node, |_| call);
        Ok(())
    }

    fn put_schedule(&mut self, schedule: &ScheduleRecord) -> Result<()> {
        let key = schedule_columns(&schedule.key);
        let call = Call::new(sql::PUT_SCHEDULE, key)
            .and(nullable_text(schedule.node.as_ref()).unwrap_or_default())
            .and(schedule.due().map(|due| due.millis()))
            .and(json(schedule)?);
        self.put(&key, schedule, |_| call);
        Ok(())
    }

    fn append(&mut self, event: Event) -> Result<()> {
        let state = self.0.get_mut();
        state.writes += 1;
        state.unlogged.push(event);
        Ok(())
    }

    fn acknowledge(&mut self, cursor: Cursor) -> Result<()> {
        self.write(Call::new(sql::ACKNOWLEDGE, []).and(bigint(cursor.0)));
        Ok(())
    }
}
