//! [`Rows`] on SQLite.

use downbeat_domain::{
    Collaboration, Cursor, ErrorCode, Event, Interaction, InteractionStatus, Message,
    MessageStatus, Node, Operation, OperationRow, Prompt, PromptContent, RequestId, Result, Rows,
    Runtime, RuntimeId, ScheduleRecord, Session, SessionKey, Turn, TurnKey,
};
use downbeat_ports::adapter::codec::{
    Record, name_column, schedule_columns, session_columns, turn_columns,
};
use downbeat_ports::adapter::json;
use rusqlite::Params;

use super::log::cursor_to_sql;
use super::{SqlRows, sql};

impl SqlRows<'_> {
    fn write(&self, sql: &str, params: impl Params) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    /// Writes a row, without rewriting its indexes where that can be avoided.
    ///
    /// SQLite rewrites the indexes of each column that is set, even to the same value. So `update`
    /// sets only the record, and matches only if no indexed column changes.
    fn update_or_upsert(&self, update: &str, upsert: &str, row: impl Params + Copy) -> Result<()> {
        if self.execute(update, row)? == 0 {
            self.write(upsert, row)?;
        }
        Ok(())
    }

    fn cache_row<T: Record>(&mut self, ids: &[&str], record: &T, json: &str) -> Result<()> {
        self.cache.get_mut().insert_row(ids, Some(record), json.len());
        Ok(())
    }

    fn message_rowid(&self, message: &Message) -> Result<i64> {
        let key = [message.workspace.as_str(), message.session.as_str(), message.id.as_str()];
        self.required_rowid("message", sql::MESSAGE_ROWID, key)
    }

    /// The rowid of a row that must exist.
    fn required_rowid(&self, what: &str, sql: &str, key: [&str; 3]) -> Result<i64> {
        let missing = || ErrorCode::NotFound.because(format!("there is no {what} {}", key[2]));
        self.value(sql, key)?.ok_or_else(missing)
    }
}

impl Rows for SqlRows<'_> {
    fn put_session(&mut self, session: &Session) -> Result<()> {
        let name = name_column(session);
        let row = (
            session.workspace.as_str(),
            session.id.as_str(),
            &*name,
            session.root().as_str(),
            session.lineage.as_ref().map(|lineage| lineage.parent.session.as_str()),
            session.started_in(),
            &json(session)?,
        );
        self.update_or_upsert(sql::UPDATE_SESSION_RECORD, sql::PUT_SESSION, row)?;
        self.cache_row(&[row.0, row.1], session, row.6)
    }

    fn delete_session(&mut self, key: &SessionKey) -> Result<()> {
        self.unindex_session(key)?;
        self.write(sql::DELETE_SESSION, session_columns(key))?;
        self.delete_events(key)?;
        self.cache.get_mut().clear();
        Ok(())
    }

    fn erase(&mut self, key: &SessionKey, budget: usize) -> Result<usize> {
        let left = self.erase_rows(key, budget);
        self.cache.get_mut().clear();
        left
    }

    fn put_turn(&mut self, turn: &Turn) -> Result<()> {
        let row = (
            turn.workspace.as_str(),
            turn.session.as_str(),
            turn.id.as_str(),
            turn.parent.as_ref().map(|parent| parent.session.as_str()),
            turn.parent.as_ref().map(|parent| parent.turn.as_str()),
            turn.is_open(),
            &json(turn)?,
        );
        self.update_or_upsert(sql::UPDATE_TURN_RECORD, sql::PUT_TURN, row)?;
        self.cache_row(&[row.0, row.1, row.2], turn, row.6)
    }

    fn put_prompt(&mut self, prompt: &Prompt) -> Result<()> {
        let row = (
            prompt.workspace.as_str(),
            prompt.session.as_str(),
            prompt.turn.as_str(),
            prompt.is_waiting(),
            prompt.position,
            &json(prompt)?,
        );
        self.write(sql::PUT_PROMPT, row)?;
        self.cache_row(&[row.0, row.1, row.2], prompt, row.5)
    }

    fn put_prompt_content(&mut self, key: &TurnKey, content: &PromptContent) -> Result<()> {
        let prompt =
            self.required_rowid("prompt for the turn", sql::PROMPT_ROWID, turn_columns(key))?;
        self.write(sql::PUT_PROMPT_CONTENT, (prompt, json(content)?))
    }

    fn put_message(&mut self, message: &Message) -> Result<()> {
        let row = (
            message.workspace.as_str(),
            message.session.as_str(),
            message.id.as_str(),
            message.turn.as_str(),
            message.status == MessageStatus::Open,
            &json(message)?,
        );
        self.write(sql::PUT_MESSAGE, row)?;
        self.cache_row(&[row.0, row.1, row.2], message, row.5)
    }

    fn index_message(&mut self, message: &Message) -> Result<()> {
        self.index(self.message_rowid(message)?, message, None)
    }

    fn reindex_message(&mut self, message: &Message, before: &str) -> Result<()> {
        self.index(self.message_rowid(message)?, message, Some(before))
    }

    fn put_interaction(&mut self, interaction: &Interaction) -> Result<()> {
        let row = (
            interaction.id.as_str(),
            interaction.workspace.as_str(),
            interaction.session.as_str(),
            interaction.turn.as_str(),
            interaction.status == InteractionStatus::Pending,
            &json(interaction)?,
        );
        self.write(sql::PUT_INTERACTION, row)?;
        self.cache_row(&[row.0], interaction, row.5)
    }

    fn put_operation(&mut self, operation: &Operation) -> Result<()> {
        let OperationRow { id, subject, open, created_at, progress, payload } =
            operation.try_into()?;
        let [workspace, session, turn] = turn_columns(&subject.turn);
        let row = (
            workspace,
            id.as_str(),
            session,
            turn,
            <&str>::from(subject.kind),
            subject.request.as_ref().map(RequestId::as_str),
            open,
            created_at.millis(),
            &progress,
            &payload,
        );
        self.write(sql::PUT_OPERATION, row)?;
        self.cache_row(&[row.0, row.1], operation, &payload)
    }

    fn put_runtime(&mut self, runtime: &Runtime) -> Result<()> {
        let [workspace, session] = session_columns(&runtime.session);
        let row = (runtime.id.as_str(), workspace, session, &json(runtime)?);
        self.update_or_upsert(sql::UPDATE_RUNTIME_RECORD, sql::PUT_RUNTIME, row)?;
        self.cache_row(&[row.0], runtime, row.3)
    }

    fn delete_runtime(&mut self, id: &RuntimeId) -> Result<()> {
        self.write(sql::DELETE_RUNTIME, [id.as_str()])?;
        self.cache.get_mut().insert_row::<Runtime>(&[id.as_str()], None, 0);
        Ok(())
    }

    fn put_collaboration(&mut self, collaboration: &Collaboration) -> Result<()> {
        let Collaboration { workspace, target, source, owed, .. } = collaboration;
        let row =
            (workspace.as_str(), target.as_str(), source.as_str(), owed, &json(collaboration)?);
        self.write(sql::PUT_COLLABORATION, row)?;
        self.cache_row(&[row.0, row.1], collaboration, row.4)
    }

    fn put_node(&mut self, node: &Node) -> Result<()> {
        self.write(sql::PUT_NODE, (node.id.as_str(), json(node)?))
    }

    fn put_schedule(&mut self, schedule: &ScheduleRecord) -> Result<()> {
        let [workspace, name] = schedule_columns(&schedule.key);
        let node = schedule.node.as_ref().map_or("", |node| node.as_str());
        let due = schedule.due().map(|due| due.millis());
        self.write(sql::PUT_SCHEDULE, (workspace, name, node, due, json(schedule)?))
    }

    fn append(&mut self, event: Event) -> Result<()> {
        self.append_event(event)
    }

    fn acknowledge(&mut self, cursor: Cursor) -> Result<()> {
        self.write(sql::ACKNOWLEDGE, [cursor_to_sql(cursor)])
    }
}
