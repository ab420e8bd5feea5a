//! The writes.

use downbeat_domain::{
    Collaboration, Cursor, ErrorCode, Event, Interaction, InteractionStatus, Message,
    MessageStatus, Node, Operation, OperationRow, Prompt, PromptContent, RequestId, Result, Rows,
    Runtime, RuntimeId, Session, SessionKey, Turn, TurnKey,
};
use downbeat_ports::adapter::json;
use rusqlite::Params;

use super::cache::RowKey;
use super::codec::Stored;
use super::log::position;
use super::read::{of_session, of_turn};
use super::{SqlRows, search, sql};

impl SqlRows<'_> {
    fn write(&self, sql: &str, params: impl Params) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    /// Setting a column rewrites its indexes even if the value stays. So `touch` goes first, which
    /// finds the row only if no indexed column is to change.
    fn touch_or_put(&self, [touch, put]: [&str; 2], row: impl Params + Copy) -> Result<()> {
        if self.execute(touch, row)? == 0 {
            self.write(put, row)?;
        }
        Ok(())
    }

    fn remember<T: Stored>(&mut self, ids: &[&str], record: &T, json: &str) -> Result<()> {
        self.cache.get_mut().keep_row(RowKey::of::<T>(ids), Some(record), json.len());
        Ok(())
    }

    /// The `n` of a row that must have been written already.
    fn place(&self, what: &str, sql: &str, key: [&str; 3]) -> Result<i64> {
        let missing = || ErrorCode::NotFound.because(format!("there is no {what} {}", key[2]));
        self.value(sql, key)?.ok_or_else(missing)
    }
}

impl Rows for SqlRows<'_> {
    fn put_session(&mut self, session: &Session) -> Result<()> {
        let row = (
            session.workspace.as_str(),
            session.id.as_str(),
            session.name.as_str(),
            session.root().as_str(),
            session.lineage.as_ref().map(|lineage| lineage.parent.session.as_str()),
            session.started_in(),
            &json(session)?,
        );
        self.touch_or_put([sql::TOUCH_SESSION, sql::PUT_SESSION], row)?;
        self.remember(&[row.0, row.1], session, row.6)
    }

    fn delete_session(&mut self, key: &SessionKey) -> Result<()> {
        self.write(sql::UNINDEX_SESSION, of_session(key))?;
        self.write(sql::DELETE_SESSION, of_session(key))?;
        self.delete_events(key)?;
        self.cache.get_mut().clear();
        Ok(())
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
        self.touch_or_put([sql::TOUCH_TURN, sql::PUT_TURN], row)?;
        self.remember(&[row.0, row.1, row.2], turn, row.6)
    }

    fn put_prompt(&mut self, prompt: &Prompt) -> Result<()> {
        let row = (
            prompt.workspace.as_str(),
            prompt.session.as_str(),
            prompt.turn.as_str(),
            prompt.is_waiting(),
            prompt.position,
            json(prompt)?,
        );
        self.write(sql::PUT_PROMPT, row)
    }

    fn put_prompt_content(&mut self, key: &TurnKey, content: &PromptContent) -> Result<()> {
        let prompt = self.place("prompt for the turn", sql::PROMPT_PLACE, of_turn(key))?;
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
        self.remember(&[row.0, row.1, row.2], message, row.5)
    }

    fn index_message(&mut self, message: &Message) -> Result<()> {
        let key = [message.workspace.as_str(), message.session.as_str(), message.id.as_str()];
        let place = self.place("message", sql::MESSAGE_PLACE, key)?;
        self.write(sql::INDEX_MESSAGE, (place, search::document(&message.search_text(self)?)))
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
        self.remember(&[row.0], interaction, row.5)
    }

    fn put_operation(&mut self, operation: &Operation) -> Result<()> {
        let OperationRow { id, subject, open, created_at, progress, payload } =
            operation.try_into()?;
        let [workspace, session, turn] = of_turn(&subject.turn);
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
        self.remember(&[row.0, row.1], operation, &payload)
    }

    fn put_runtime(&mut self, runtime: &Runtime) -> Result<()> {
        let [workspace, session] = of_session(&runtime.session);
        let row = (runtime.id.as_str(), workspace, session, &json(runtime)?);
        self.touch_or_put([sql::TOUCH_RUNTIME, sql::PUT_RUNTIME], row)?;
        self.remember(&[row.0], runtime, row.3)
    }

    fn delete_runtime(&mut self, id: &RuntimeId) -> Result<()> {
        self.write(sql::DELETE_RUNTIME, [id.as_str()])?;
        self.cache.get_mut().keep_row::<Runtime>(RowKey::of::<Runtime>(&[id.as_str()]), None, 0);
        Ok(())
    }

    fn put_collaboration(&mut self, collaboration: &Collaboration) -> Result<()> {
        let Collaboration { workspace, target, source, owed, .. } = collaboration;
        let row =
            (workspace.as_str(), target.as_str(), source.as_str(), owed, json(collaboration)?);
        self.write(sql::PUT_COLLABORATION, row)
    }

    fn put_node(&mut self, node: &Node) -> Result<()> {
        self.write(sql::PUT_NODE, (node.id.as_str(), json(node)?))
    }

    fn append(&mut self, event: Event) -> Result<()> {
        self.append_event(event)
    }

    fn acknowledge(&mut self, cursor: Cursor) -> Result<()> {
        self.write(sql::ACKNOWLEDGE, [position(cursor)])
    }
}
