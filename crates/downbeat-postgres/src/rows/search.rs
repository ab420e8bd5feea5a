//! The search index: each message's terms as the domain makes them, matched by their starts.

use std::time::Instant;

use downbeat_domain::{
    ErrorCode, MessageId, NodeId, ReadRows, Result, SessionKey, index_terms, query_terms,
};

use super::read::message_columns;
use super::{Transaction, bigint, sql};
use crate::connection::{Call, Connection, column};

/// How many old messages one transaction indexes.
const OLD_MESSAGES_PER_STEP: usize = 200;

/// The `tsquery` for what `text` asks for, if it asks for anything.
pub(super) fn query(text: &str) -> Option<String> {
    let terms = query_terms(text);
    let quoted =
        terms.iter().map(|it| format!("'{}'{}", it.text, if it.is_prefix { ":*" } else { "" }));
    (!terms.is_empty()).then(|| Vec::from_iter(quoted).join(" & "))
}

/// Indexes some messages that lack the parts of their words. Returns whether there may be more.
pub(crate) fn index_old_messages(connection: &mut Connection, node: &NodeId) -> Result<bool> {
    let mut rows = Transaction::begin(connection, "BEGIN", Instant::now());
    let old = rows.query(Call::new(sql::WITHOUT_PARTS, []).and(bigint(OLD_MESSAGES_PER_STEP)))?;
    for row in &old {
        let id = |index| column::<&str>(row, index);
        let session = SessionKey { workspace: id(0)?.parse()?, id: id(1)?.parse()? };
        let message: MessageId = id(2)?.parse()?;
        let text = match rows.message(&session, &message) {
            Err(error) if error.code == ErrorCode::StoreDamaged => None,
            found => found?.map(|message| message.search_text(&rows)).transpose()?,
        };
        let terms = text.map(|text| Vec::from_iter(index_terms(&text)));
        rows.write(Call::new(sql::ADD_PARTS, message_columns(&session, &message)).and(terms));
    }
    rows.commit(node)?;
    Ok(old.len() == OLD_MESSAGES_PER_STEP)
}
