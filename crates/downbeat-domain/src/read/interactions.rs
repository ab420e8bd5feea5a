//! Lists of interactions.

use super::{BATCH, Reader};
use crate::{Interaction, InteractionStatus, Page, Result, Scope, Session, SessionKey, limits};

impl Reader<'_> {
    /// The questions that wait in `top` and in the sessions below it, oldest first.
    pub fn pending_within(&self, top: &Session) -> Result<Vec<Interaction>> {
        let tree = Scope::Tree(SessionKey::new(&top.workspace, top.root()));
        let mut pending = Vec::new();
        for interaction in self.rows.pending_interactions(&tree)? {
            if self.is_within(&interaction.turn_key().session, &top.key())? {
                pending.push(interaction);
            }
        }
        Ok(pending)
    }

    /// A session's latest [`limits::LISTED_INTERACTIONS`] interactions, oldest first.
    ///
    /// A closed one comes without its tool's input and diffs, which the transcript has.
    pub fn interactions_of(&self, key: &SessionKey) -> Result<Vec<Interaction>> {
        let mut found = Vec::new();
        let mut page = Page::newest(BATCH);
        while found.len() < limits::LISTED_INTERACTIONS {
            let turns = self.rows.turns(key, &page)?;
            for turn in &turns {
                found.extend(self.rows.interactions(&turn.key())?.into_iter().rev().map(outlined));
            }
            let Some(oldest) = turns.last() else { break };
            page = page.beyond(Some(oldest.id.clone()));
        }
        found.truncate(limits::LISTED_INTERACTIONS);
        found.reverse();
        Ok(found)
    }
}

fn outlined(mut interaction: Interaction) -> Interaction {
    if interaction.status != InteractionStatus::Pending {
        interaction.asked.tool = interaction.asked.tool.map(|tool| Box::new(tool.outline()));
    }
    interaction
}
