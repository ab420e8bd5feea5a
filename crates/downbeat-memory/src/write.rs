//! [`Rows`] on the tables in memory.

use downbeat_domain::{
    Collaboration, Cursor, ErrorCode, Event, Interaction, Message, Node, Operation, Prompt,
    PromptContent, Result, Rows, Runtime, RuntimeId, ScheduleRecord, Session, SessionKey, Turn,
    TurnKey, index_terms,
};

use crate::tables::Tables;

/// What erasing an event counts as, beside its text.
const EVENT_BYTES: usize = 256;

impl Rows for Tables {
    fn put_session(&mut self, session: &Session) -> Result<()> {
        self.sessions.put(session.key(), session.clone());
        Ok(())
    }

    fn delete_session(&mut self, key: &SessionKey) -> Result<()> {
        self.sessions.delete(key);
        self.collaborations.delete(key);
        self.turns.delete_where(|turn, _| &turn.session == key);
        self.prompts.delete_where(|turn, _| &turn.session == key);
        self.contents.delete_where(|turn, _| &turn.session == key);
        self.messages.delete_where(|(session, _), _| session == key);
        self.index.delete_where(|(session, _), _| session == key);
        self.chunks.delete_where(|((session, _), _), ()| session == key);
        self.interactions.delete_where(|_, interaction| &interaction.turn_key().session == key);
        self.operations.delete_where(|_, operation| operation.session() == key);
        self.runtimes.delete_where(|_, runtime| &runtime.session == key);
        self.events.delete_where(|_, event| &event.session_key() == key);
        self.outbox.delete_where(|cursor, ()| self.events.get(cursor).is_none());
        Ok(())
    }

    fn erase(&mut self, key: &SessionKey, mut budget: usize) -> Result<usize> {
        let mut erased = Vec::new();
        for (cursor, event) in self.events.range(..).filter(|(_, it)| &it.session_key() == key) {
            if budget == 0 {
                break;
            }
            let text = event.body.chunk().map_or(0, |chunk| chunk.text.len());
            budget = budget.saturating_sub(EVENT_BYTES + text);
            erased.push(*cursor);
        }
        for cursor in &erased {
            self.events.delete(cursor);
            self.outbox.delete(cursor);
        }
        Ok(budget)
    }

    fn put_turn(&mut self, turn: &Turn) -> Result<()> {
        self.turns.put(turn.key(), turn.clone());
        Ok(())
    }

    fn put_prompt(&mut self, prompt: &Prompt) -> Result<()> {
        self.prompts.put(prompt.key(), prompt.clone());
        Ok(())
    }

    fn put_prompt_content(&mut self, key: &TurnKey, content: &PromptContent) -> Result<()> {
        self.contents.put(key.clone(), content.clone());
        Ok(())
    }

    fn put_message(&mut self, message: &Message) -> Result<()> {
        self.messages.put((message.session_key(), message.id.clone()), message.clone());
        Ok(())
    }

    fn index_message(&mut self, message: &Message) -> Result<()> {
        let words = index_terms(&message.search_text(self)?);
        self.index.put((message.session_key(), message.id.clone()), words);
        Ok(())
    }

    fn put_interaction(&mut self, interaction: &Interaction) -> Result<()> {
        self.interactions.put(interaction.id.clone(), interaction.clone());
        Ok(())
    }

    fn put_operation(&mut self, operation: &Operation) -> Result<()> {
        let key = (operation.session().workspace.clone(), operation.id.clone());
        self.operations.put(key, operation.clone());
        Ok(())
    }

    fn put_runtime(&mut self, runtime: &Runtime) -> Result<()> {
        self.runtimes.put(runtime.id.clone(), runtime.clone());
        Ok(())
    }

    fn delete_runtime(&mut self, id: &RuntimeId) -> Result<()> {
        self.runtimes.delete(id);
        Ok(())
    }

    fn put_collaboration(&mut self, collaboration: &Collaboration) -> Result<()> {
        self.collaborations.put(collaboration.target_key(), collaboration.clone());
        Ok(())
    }

    fn put_node(&mut self, node: &Node) -> Result<()> {
        self.nodes.put(node.id.clone(), node.clone());
        Ok(())
    }

    fn put_schedule(&mut self, schedule: &ScheduleRecord) -> Result<()> {
        self.schedules.put(schedule.key.clone(), schedule.clone());
        Ok(())
    }

    fn append(&mut self, mut event: Event) -> Result<()> {
        if self.fail_append.is_some_and(|fails| fails(&event)) {
            return Err(ErrorCode::StoreUnavailable.because("the store was set to fail this event"));
        }
        self.appended += 1;
        event.cursor = Cursor(self.head.0 + self.appended);
        if let Some(chunk) = event.body.chunk() {
            self.chunks.put(((event.session_key(), chunk.message.clone()), event.cursor), ());
        }
        if event.body.ended_operation().is_some() {
            self.outbox.put(event.cursor, ());
        }
        self.events.put(event.cursor, event);
        Ok(())
    }

    fn acknowledge(&mut self, cursor: Cursor) -> Result<()> {
        self.outbox.delete(&cursor);
        Ok(())
    }
}
