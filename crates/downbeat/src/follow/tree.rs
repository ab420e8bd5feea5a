//! Which events of a tree belong to the followed turn, and which to the children below it.

use downbeat_domain::{Event, EventBody, SessionId, SessionName, TurnId};

use super::FollowedTurn;
use crate::terminal::clean;

pub struct TurnTree {
    session: SessionId,
    /// With none, every turn of the session is followed.
    turn: Option<TurnId>,
    name: String,
    /// Each after its parent, and after its older siblings with all theirs.
    children: Vec<Child>,
}

pub struct Child {
    pub id: SessionId,
    pub name: String,
    pub agent: String,
    /// 0 for a child of the followed turn itself.
    pub depth: usize,
}

impl TurnTree {
    pub fn new(followed: &FollowedTurn) -> Self {
        let turn = Some(followed.turn.turn.clone());
        Self { turn, ..Self::of_session(&followed.turn.session, &followed.session_name) }
    }

    pub fn of_session(session: &SessionId, name: &SessionName) -> Self {
        let name = clean::line(name.as_str());
        Self { session: session.clone(), turn: None, name, children: Vec::new() }
    }

    /// Whether `event` is about the followed turn itself.
    pub fn is_own(&self, event: &Event) -> bool {
        self.follows(&event.session, event.turn.as_ref())
    }

    fn follows(&self, session: &SessionId, turn: Option<&TurnId>) -> bool {
        *session == self.session && self.turn.as_ref().is_none_or(|own| Some(own) == turn)
    }

    /// Whether `event` happened below the followed turn. A new child is added to the tree.
    pub fn track(&mut self, event: &Event) -> bool {
        let EventBody::SessionCreated { name, agent, parent: Some(parent), .. } = &event.body
        else {
            return self.child(&event.session).is_some();
        };
        let above = self.children.iter().enumerate().find(|(_, child)| child.id == parent.session);
        let (first, depth) = match above {
            Some((index, above)) => (index + 1, above.depth + 1),
            None if self.follows(&parent.session, Some(&parent.turn)) => (0, 0),
            None => return false,
        };
        let older = self.children[first..].iter().take_while(|child| child.depth >= depth).count();
        let name = clean::line(name.as_str());
        let agent = clean::line(agent);
        self.children
            .insert(first + older, Child { id: event.session.clone(), name, agent, depth });
        true
    }

    pub fn child(&self, session: &SessionId) -> Option<&Child> {
        self.children.iter().find(|child| &child.id == session)
    }

    pub fn children(&self) -> &[Child] {
        &self.children
    }

    pub fn name_of(&self, session: &SessionId) -> &str {
        self.child(session).map_or(&self.name, |child| &child.name)
    }
}
