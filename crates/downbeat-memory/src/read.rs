//! [`ReadRows`] on the tables in memory.

use downbeat_domain::{
    Collaboration, Cursor, Event, Interaction, InteractionId, InteractionStatus, Message,
    MessageId, MessageStatus, Node, NodeId, Operation, OperationId, Page, Prompt, PromptContent,
    ReadRows, Result, Runtime, RuntimeId, ScheduleKey, ScheduleRecord, Scope, Session, SessionId,
    SessionKey, SessionName, Subject, Timestamp, Turn, TurnId, TurnKey, WorkspaceId, limits,
    query_terms,
};

use crate::tables::Tables;

impl Tables {
    fn is_in_scope(&self, scope: &Scope, key: &SessionKey) -> bool {
        match scope {
            Scope::Store => true,
            Scope::Workspace(workspace) => &key.workspace == workspace,
            Scope::Tree(root) => {
                key.workspace == root.workspace
                    && self.sessions.get(key).is_some_and(|session| session.root() == &root.id)
            }
            Scope::Session(session) => key == session,
        }
    }
}

impl ReadRows for Tables {
    fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
        Ok(self.sessions.get(key).cloned())
    }

    fn session_named(
        &self,
        workspace: &WorkspaceId,
        name: &SessionName,
    ) -> Result<Option<Session>> {
        let matches = |row: &Session| &row.workspace == workspace && &row.name == name;
        Ok(self.sessions.list(|row| row.is_live() && matches(row)).pop())
    }

    fn has_trash(&self) -> bool {
        true
    }

    fn deleted_sessions(&self) -> Result<Vec<Session>> {
        Ok(self.sessions.list(|row| !row.is_live()))
    }

    fn session_ids(
        &self,
        workspace: &WorkspaceId,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<SessionId>> {
        let keys = self.sessions.range(..).map(|(key, _)| key);
        let found =
            keys.filter(|key| &key.workspace == workspace && key.id.as_str().starts_with(prefix));
        Ok(found.take(limit).map(|key| key.id.clone()).collect())
    }

    fn sessions(&self, workspace: &WorkspaceId, page: &Page<SessionId>) -> Result<Vec<Session>> {
        Ok(self.sessions.page(
            page,
            |id| SessionKey::new(workspace, id),
            |row| &row.workspace == workspace,
        ))
    }

    fn roots_in(&self, workspace: &WorkspaceId, folder: &str) -> Result<Vec<Session>> {
        let matches = |row: &Session| {
            &row.workspace == workspace && row.lineage.is_none() && row.started_in() == folder
        };
        Ok(self.sessions.list(matches))
    }

    fn children(&self, key: &SessionKey) -> Result<Vec<Session>> {
        Ok(self.sessions.list(|row| row.parent_key().is_some_and(|parent| &parent.session == key)))
    }

    fn turn(&self, key: &TurnKey) -> Result<Option<Turn>> {
        Ok(self.turns.get(key).cloned())
    }

    fn turns(&self, session: &SessionKey, page: &Page<TurnId>) -> Result<Vec<Turn>> {
        Ok(self.turns.page(page, |id| session.turn(id), |row| &row.key().session == session))
    }

    fn open_children(&self, key: &TurnKey) -> Result<Vec<Turn>> {
        let is_child =
            |row: &Turn| row.parent.as_ref().is_some_and(|p| &p.key(&row.workspace) == key);
        Ok(self.turns.list(|row| row.is_open() && is_child(row)))
    }

    fn open_turns(&self) -> Result<Vec<Turn>> {
        Ok(self.turns.list(Turn::is_open))
    }

    fn prompt(&self, key: &TurnKey) -> Result<Option<Prompt>> {
        Ok(self.prompts.get(key).cloned())
    }

    fn prompt_content(&self, key: &TurnKey) -> Result<Option<PromptContent>> {
        Ok(self.contents.get(key).cloned())
    }

    fn queue(&self, session: &SessionKey) -> Result<Vec<Prompt>> {
        let mut queue = self.prompts.list(|row| row.is_waiting() && &row.key().session == session);
        queue.sort_by_key(|prompt| prompt.position);
        Ok(queue)
    }

    fn message(&self, session: &SessionKey, id: &MessageId) -> Result<Option<Message>> {
        Ok(self.messages.get(&(session.clone(), id.clone())).cloned())
    }

    fn messages(
        &self,
        session: &SessionKey,
        turn: Option<&TurnId>,
        page: &Page<MessageId>,
    ) -> Result<Vec<Message>> {
        let keep = |row: &Message| {
            turn.is_none_or(|turn| &row.turn == turn) && &row.session_key() == session
        };
        Ok(self.messages.page(page, |id| (session.clone(), id.clone()), keep))
    }

    fn open_messages(&self, turn: &TurnKey) -> Result<Vec<Message>> {
        Ok(self.messages.list(|row| {
            row.status == MessageStatus::Open && &row.session_key().turn(&row.turn) == turn
        }))
    }

    fn message_text(&self, session: &SessionKey, id: &MessageId, enough: usize) -> Result<String> {
        let at = |cursor| ((session.clone(), id.clone()), Cursor(cursor));
        let cursors = self.chunks.range(at(0)..at(u64::MAX)).map(|((_, cursor), ())| cursor);
        let mut text = String::new();
        for chunk in cursors.filter_map(|cursor| self.events.get(cursor)?.body.chunk()) {
            text.push_str(&chunk.text);
            if text.len() > enough {
                break;
            }
        }
        Ok(text)
    }

    fn search(&self, workspace: &WorkspaceId, query: &str, limit: usize) -> Result<Vec<Message>> {
        let wanted = query_terms(query);
        let matches = |row: &Message| {
            let words = self.index.get(&(row.session_key(), row.id.clone()));
            !wanted.is_empty()
                && words.is_some_and(|words| wanted.iter().all(|term| term.is_in(words)))
        };
        let keep = |row: &Message| &row.workspace == workspace && matches(row);
        Ok(self.messages.page(&Page::newest(limit), Clone::clone, keep))
    }

    fn interaction(&self, id: &InteractionId) -> Result<Option<Interaction>> {
        Ok(self.interactions.get(id).cloned())
    }

    fn interactions(&self, turn: &TurnKey) -> Result<Vec<Interaction>> {
        Ok(self.interactions.list(|row| &row.turn_key() == turn))
    }

    fn pending_interactions(&self, scope: &Scope) -> Result<Vec<Interaction>> {
        Ok(self.interactions.list(|row| {
            row.status == InteractionStatus::Pending
                && self.is_in_scope(scope, &row.turn_key().session)
        }))
    }

    fn operation(&self, workspace: &WorkspaceId, id: &OperationId) -> Result<Option<Operation>> {
        Ok(self.operations.get(&(workspace.clone(), id.clone())).cloned())
    }

    fn operations_on(&self, subject: &Subject) -> Result<Vec<Operation>> {
        Ok(self.operations.list(|row| &row.subject == subject))
    }

    fn open_operations(&self, scope: &Scope) -> Result<Vec<Operation>> {
        let mut open =
            self.operations.list(|row| row.is_open() && self.is_in_scope(scope, row.session()));
        open.sort_by_key(|operation| operation.created_at);
        Ok(open)
    }

    fn runtime(&self, id: &RuntimeId) -> Result<Option<Runtime>> {
        Ok(self.runtimes.get(id).cloned())
    }

    fn runtimes(&self) -> Result<Vec<Runtime>> {
        Ok(self.runtimes.list(|_| true))
    }

    fn collaboration(&self, target: &SessionKey) -> Result<Option<Collaboration>> {
        Ok(self.collaborations.get(target).cloned())
    }

    fn owed_collaborations(&self, source: &SessionKey) -> Result<Vec<Collaboration>> {
        Ok(self
            .collaborations
            .list(|row| row.owed && row.workspace == source.workspace && row.source == source.id))
    }

    fn node(&self, id: &NodeId) -> Result<Option<Node>> {
        Ok(self.nodes.get(id).cloned())
    }

    fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.nodes.list(|_| true))
    }

    fn schedule(&self, key: &ScheduleKey) -> Result<Option<ScheduleRecord>> {
        Ok(self.schedules.get(key).cloned())
    }

    fn schedules(&self, workspace: &WorkspaceId) -> Result<Vec<ScheduleRecord>> {
        let own = self.schedules.range(..).filter(|(key, _)| &key.workspace == workspace);
        Ok(own.map(|(_, row)| row.clone()).collect())
    }

    fn next_schedules(&self, node: Option<&NodeId>, limit: usize) -> Result<Vec<ScheduleRecord>> {
        let mut due = self.schedules.list(|row| row.node.as_ref() == node && row.due().is_some());
        due.sort_by_key(ScheduleRecord::due);
        due.truncate(limit);
        Ok(due)
    }

    fn head(&self) -> Result<Cursor> {
        Ok(self.head)
    }

    fn events(&self, scope: &Scope, after: Cursor, limit: usize) -> Result<Vec<Event>> {
        let mut bytes = 0;
        let has_room = |event: &&Event| {
            let has_room = bytes <= limits::EVENT_PAGE_BYTES;
            bytes += serde_json::to_vec(&event.body).map_or(0, |json| json.len());
            has_room
        };
        let covered = self.events_after(after).filter(|event| scope.covers(event));
        Ok(covered.take(limit).take_while(has_room).cloned().collect())
    }

    fn last_event_at(&self, session: &SessionKey) -> Result<Option<Timestamp>> {
        let last = self.events.range(..).rfind(|(_, event)| &event.session_key() == session);
        Ok(last.map(|(_, event)| event.at))
    }

    fn outbox(&self, workspace: Option<&WorkspaceId>, limit: usize) -> Result<Vec<Event>> {
        let pending = self.outbox.range(..).filter_map(|(cursor, ())| self.events.get(cursor));
        let matches =
            pending.filter(|event| workspace.is_none_or(|workspace| &event.workspace == workspace));
        Ok(matches.take(limit).cloned().collect())
    }
}
