//! Messages with their text: pages of a transcript, and search.

use std::collections::BTreeSet;

use super::Reader;
use crate::text::cut;
use crate::{
    Message, MessageId, MessagePage, MessageView, Page, Result, SearchHit, SessionKey, TurnEnd,
    TurnId, WorkspaceId, limits,
};

const SNIPPET_LEAD_CHARS: usize = 40;
const SNIPPET_CHARS: usize = 160;

impl Reader<'_> {
    /// A page of the messages of a session, or of one of its turns.
    ///
    /// It ends early rather than hold more than [`limits::VIEW_BYTES`] of text.
    pub fn transcript(
        &self,
        key: &SessionKey,
        turn: Option<&TurnId>,
        page: &Page<MessageId>,
    ) -> Result<MessagePage> {
        let one_more = Page { limit: page.limit.saturating_add(1), ..page.clone() };
        let found = self.rows.messages(key, turn, &one_more)?;
        let available = found.len();
        let mut budget = limits::VIEW_BYTES;
        let mut messages = Vec::new();
        for mut message in found.into_iter().take(page.limit) {
            let mut text = message.text(self.rows, budget)?;
            message.revisions = None;
            let truncated = cut(&mut text, budget);
            if truncated && !messages.is_empty() {
                break;
            }
            budget -= text.len();
            messages.push(MessageView { message, text, truncated });
        }
        let last = messages.last().filter(|_| messages.len() < available);
        let next = last.map(|last| last.message.id.clone());
        let ends = self.turn_ends(key, &messages)?;
        Ok(MessagePage { messages, ends, next, cursor: self.rows.head()? })
    }

    fn turn_ends(&self, key: &SessionKey, messages: &[MessageView]) -> Result<Vec<TurnEnd>> {
        let mut seen = BTreeSet::new();
        let mut ends = Vec::new();
        for id in messages.iter().map(|view| &view.message.turn).filter(|id| seen.insert(*id)) {
            let turn = self.turn(&key.turn(id))?;
            if let Some(result) = turn.result().cloned() {
                ends.push(TurnEnd {
                    number: Some(self.turn_number(&turn)?),
                    id: turn.id,
                    result,
                    planned: turn.planned,
                    usage: turn.usage,
                    created_at: turn.created_at,
                    settled_at: turn.settled_at,
                    changes: turn.files.changes,
                    undone: turn.files.is_undone(),
                    rewound: turn.files.rewound,
                    changes_error: turn.files.error,
                });
            }
        }
        Ok(ends)
    }

    /// The closed messages that match every [term](crate::query_terms) of `query`, newest first.
    pub fn search(
        &self,
        workspace: &WorkspaceId,
        query: &str,
        limit: usize,
    ) -> Result<Vec<SearchHit>> {
        let hit = |message: Message| {
            Ok(SearchHit {
                session_name: self.session(&message.session_key())?.name,
                snippet: snippet(&message.search_text(self.rows)?, query),
                session: message.session,
                turn: message.turn,
                message: message.id,
                role: message.role,
                kind: message.kind,
                at: message.created_at,
            })
        };
        let mut wanted = limit;
        loop {
            let found = self.rows.search(workspace, query, wanted)?;
            let is_all = found.len() < wanted;
            let mut live = Vec::new();
            for message in found {
                if live.len() < limit && self.find_session(&message.session_key())?.is_some() {
                    live.push(message);
                }
            }
            if is_all || live.len() == limit {
                return live.into_iter().map(hit).collect();
            }
            wanted = wanted.saturating_mul(4);
        }
    }
}

/// One line of `text` around the first word of `query` that it holds.
fn snippet(text: &str, query: &str) -> String {
    let hit = crate::search::first_match(text, query).unwrap_or(0);
    let lead = text[..hit].char_indices().rev().take(SNIPPET_LEAD_CHARS).last();
    let start = lead.map_or(hit, |(offset, _)| offset);
    let around: String = text[start..].chars().take(SNIPPET_CHARS).collect();
    let before = if start > 0 { "…" } else { "" };
    let after = if start + around.len() < text.len() { "…" } else { "" };
    format!("{before}{}{after}", around.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::snippet;

    #[test]
    fn a_snippet_is_one_line_around_the_hit() {
        let text = format!("{}\nthe Needle\n{}", "é".repeat(100), "z".repeat(300));
        let found = snippet(&text, "\"needle");
        assert!(found.starts_with("…é") && found.ends_with("z…"), "{found}");
        assert!(found.contains("é the Needle z"), "{found}");
    }

    #[test]
    fn a_snippet_shows_the_whole_word_that_matched_in_any_case() {
        let filler = "x ".repeat(200);
        assert!(snippet(&format!("concatenate {filler} a cat"), "cat").ends_with("a cat"));
        assert!(snippet(&format!("{filler} ÜBER"), "über").ends_with("ÜBER"));
        assert!(snippet(&format!("{filler} 新设计"), "设计").ends_with("新设计"));
    }
}
