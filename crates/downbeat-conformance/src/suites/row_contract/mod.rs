//! What each method of `Rows` and `ReadRows` promises, and what `Store` promises around them.

mod durability;
mod log;
mod records;
mod transactions;

use downbeat_domain::{
    AgentInfo, CollaborationKind, Cursor, Disposition, Outcome, Page, Reader, Result, Scope,
    SessionKey, Subject, ToolKind, TurnKey,
};

pub use self::{durability::*, log::*, records::*, transactions::*};
use crate::TestStore;
use crate::terms::{allow, approval, asked, collaboration, ended, id, prompt, said};

/// The session `name` of the workspace `ws-2`.
fn in_other_workspace(name: &str) -> SessionKey {
    SessionKey::new(&id("ws-2"), &id(name))
}

/// The text of one id of each of `rows`.
fn ids<T, Id: ToString>(rows: &[T], id: impl Fn(&T) -> &Id) -> Vec<String> {
    rows.iter().map(|row| id(row).to_string()).collect()
}

/// Makes a root that has rows of every kind, and returns its open turn.
fn populate(store: &TestStore, name: &str) -> TurnKey {
    let source = crate::terms::turn(&format!("{name}-source"), "turn-1");
    store.create_running(&source);
    store.accept(&source, ended(&source, Outcome::Completed));
    let made = store.collaborate(collaboration(CollaborationKind::Fork, &source.session, name));
    let turn = made.unwrap().target_turn_key().unwrap();
    store.start_agent(&turn.session, AgentInfo::default());
    store.submit(&turn.session, prompt("next")).unwrap();
    store.accept(&turn, said(&turn, "answer", "Working on it."));
    store.accept(&turn, asked(&turn, approval("open", ToolKind::Edit)));
    store.accept(&turn, asked(&turn, approval("closed", ToolKind::Edit)));
    let answer = store.answer(&turn, "closed", allow(), None).unwrap().operation.unwrap();
    let lease = store.claim(&answer, "worker", 1000);
    store.complete(&lease, Disposition::Answered).unwrap();
    turn
}

/// All that can be read of a [populated](populate) turn and its session, one entry for each method.
fn rows_of(read: Reader<'_>, turn: &TurnKey) -> Result<Vec<String>> {
    let (rows, key) = (read.rows(), &turn.session);
    let scope = Scope::Session(key.clone());
    let kind = downbeat_domain::OperationKind::AnswerInteraction;
    let answered = Subject { turn: turn.clone(), kind, request: Some(id("closed")) };
    let mut runtimes = rows.runtimes()?;
    runtimes.retain(|runtime| &runtime.session == key);
    let mut outbox = rows.outbox(None, 100)?;
    outbox.retain(|event| scope.covers(event));
    let mut found = rows.search(&key.workspace, "needle", 100)?;
    found.retain(|message| message.session == key.id);
    let mut events = rows.events(&scope, Cursor(0), 1000)?;
    events.retain(|event| event.body.name() != "session_removed");
    Ok(vec![
        format!("{:?}", rows.session(key)?),
        format!("{:?}", rows.turns(key, &Page::oldest(100))?),
        format!("{:?}", rows.prompt(turn)?),
        format!("{:?}", rows.prompt_content(turn)?),
        format!("{:?}", rows.queue(key)?),
        format!("{:?}", rows.messages(key, None, &Page::oldest(100))?),
        format!("{:?}", rows.message_text(key, &id("answer"), 100)?),
        format!("{:?}", rows.interactions(turn)?),
        format!("{:?}", rows.operations_on(&answered)?),
        format!("{:?}", rows.open_operations(&scope)?),
        format!("{:?}", rows.collaboration(key)?),
        format!("{runtimes:?}"),
        format!("{outbox:?}"),
        format!("{found:?}"),
        format!("{events:?}"),
    ])
}

fn is_absent(entry: &str) -> bool {
    ["None", "[]", "\"\""].contains(&entry)
}
