//! Questions about trees of sessions and turns.

use super::Reader;
use crate::error::refuse;
use crate::{Permissions, Phase, Result, Session, SessionKey, TreeLimits, Turn, TurnId, TurnKey};

impl Reader<'_> {
    /// The agents whose own open turn is `turn` or is below it.
    #[doc(hidden)]
    pub fn agents_at_work_on(&self, turn: &TurnKey) -> Result<Vec<crate::Runtime>> {
        let mut agents = Vec::new();
        for open in self.open_tree(turn)?.iter().filter(|turn| turn.is_open()) {
            agents.extend(self.runtime_of(&self.session(&open.key().session)?)?);
        }
        Ok(agents)
    }

    /// A session and every session below it, each before its children.
    pub fn subtree(&self, key: &SessionKey) -> Result<Vec<Session>> {
        let mut sessions = self.stored_tree(self.session(key)?)?;
        sessions.retain(Session::is_live);
        Ok(sessions)
    }

    /// Whether `key` is `top` or lies below it.
    pub(crate) fn is_within(&self, key: &SessionKey, top: &SessionKey) -> Result<bool> {
        let mut next = Some(key.clone());
        while let Some(key) = next {
            if &key == top {
                return Ok(true);
            }
            next = self.session(&key)?.parent_key().map(|parent| parent.session);
        }
        Ok(false)
    }

    /// The session whose agent process runs this one: itself, unless it is a native child.
    pub fn process_owner(&self, key: &SessionKey) -> Result<Session> {
        let mut session = self.session(key)?;
        while let Some(parent) = session.parent_key().filter(|_| session.is_native()) {
            session = self.session(&parent.session)?;
        }
        Ok(session)
    }

    /// A turn and the open turns below it, deepest first.
    pub(crate) fn open_tree(&self, key: &TurnKey) -> Result<Vec<Turn>> {
        let mut turns = vec![self.turn(key)?];
        let mut visited = 0;
        while let Some(turn) = turns.get(visited) {
            turns.extend(self.rows.open_children(&turn.key())?);
            visited += 1;
        }
        turns.reverse();
        Ok(turns)
    }

    /// Refuses a new child session, or a new turn in one, below `parent`.
    pub(crate) fn admit_child(&self, parent: &TurnKey) -> Result<()> {
        let Some(turn) = self.rows.turn(parent)? else {
            refuse!(SubjectState, "the parent turn {} does not exist", parent.id);
        };
        if self.open_cancel(&turn)?.is_some() {
            let root = match self.session(&parent.session)?.lineage {
                Some(lineage) => self.turn(&lineage.root.key(&turn.workspace))?,
                None => turn,
            };
            let which = if self.open_cancel(&root)?.is_some() { "root" } else { "parent" };
            refuse!(
                CancelStarted,
                "{which} turn cancellation started; nothing new can start below it"
            );
        }
        if matches!(turn.phase(), Phase::Settling | Phase::Settled) {
            refuse!(SubjectState, "the parent turn has ended; fork the child to carry on with it");
        }
        Ok(())
    }

    /// Whether the turn above `session`, if there is one, and its budget still allow a new turn.
    pub(crate) fn may_open_turn(&self, session: &Session) -> Result<bool> {
        match session.parent_key().map_or(Ok(()), |parent| self.admit_child(&parent)) {
            Ok(()) => Ok(self.budget_forbidding_child(session)?.is_none()),
            Err(error) if error.is_refusal() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Refuses a hosted `child` that would make its tree too deep or too wide.
    pub(crate) fn check_tree_limits(&self, child: &Session, limits: TreeLimits) -> Result<()> {
        let Some(lineage) = &child.lineage else { return Ok(()) };
        if lineage.depth > limits.depth {
            let depth = limits.depth;
            refuse!(
                LimitExceeded,
                "children can be nested {depth} deep at most; do this work here"
            );
        }
        let mut hosted = 0;
        for turn in self.open_tree(&lineage.root.key(&child.workspace))? {
            hosted += usize::from(
                turn.parent.is_some() && !self.session(&turn.key().session)?.is_native(),
            );
        }
        if hosted >= limits.open_children {
            refuse!(LimitExceeded, "{hosted} children are already working; wait for one to end");
        }
        Ok(())
    }

    /// Who answers the approvals of a turn. A native child has those of the turn above it, and
    /// any other turn with no prompt has its session's policy and the rules of the last prompt.
    pub(crate) fn permissions(&self, key: &TurnKey) -> Result<Permissions> {
        let mut key = key.clone();
        loop {
            if let Some(prompt) = self.rows.prompt(&key)? {
                return Ok(prompt.permissions);
            }
            let session = self.session(&key.session)?;
            match session.parent_key().filter(|_| session.is_native()) {
                Some(parent) => key = parent,
                None => {
                    let policy = session.policy;
                    let read_only = session.read_only;
                    let before = self.permissions_before(&key)?;
                    // An agent that begins a turn by itself is still in the sandbox that it had.
                    let sandbox = session.sandbox.max(before.sandbox);
                    return Ok(Permissions { policy, read_only, sandbox, ..before });
                }
            }
        }
    }

    /// The permissions of the last prompt before the turn `key`, which has none of its own.
    fn permissions_before(&self, key: &TurnKey) -> Result<Permissions> {
        let earlier = self.rows.turn(key)?.and_then(|turn| turn.earlier_prompt);
        let prompt = earlier.map(|id| self.rows.prompt(&key.session.turn(&id))).transpose()?;
        Ok(prompt.flatten().map(|prompt| prompt.permissions).unwrap_or_default())
    }

    /// What [`Turn::earlier_prompt`] is for the turn `key`, which is about to open in `session`.
    pub(crate) fn earlier_prompt(
        &self,
        session: &Session,
        key: &TurnKey,
    ) -> Result<Option<TurnId>> {
        let Some(last) = session.last_turn.as_ref().map(|id| key.session.turn(id)) else {
            return Ok(None);
        };
        if self.rows.prompt(key)?.is_some() {
            return Ok(None);
        }
        match self.rows.prompt(&last)? {
            Some(_) => Ok(Some(last.id)),
            None => Ok(self.turn(&last)?.earlier_prompt),
        }
    }
}
