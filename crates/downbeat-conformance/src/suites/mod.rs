//! The bodies of the scenarios. Each takes a fixture of its own, and panics if the store fails it.

pub mod host_scenarios;
pub mod nodes;
pub mod row_contract;
pub mod schedules;
pub mod store_scenarios;
pub mod upkeep;

/// H1 to H3, which `build.rs` makes from `spec/host_cancel_reconciliation.rs`.
pub mod host_cancel_reconciliation {
    include!(concat!(env!("OUT_DIR"), "/host_cancel_reconciliation.rs"));
}

/// S1 to S15, which `build.rs` makes from `spec/store_operations.rs`.
pub mod store_operations {
    include!(concat!(env!("OUT_DIR"), "/store_operations.rs"));
}

use downbeat_domain::{Answer, AnswerDelivery, Failure, FailureCode, Operation, Phase, TurnKey};

use crate::TestStore;
use crate::terms::{asked, entered, id, question, turn};

/// `turn` in a new root session, waiting since 2, with the question `request` pending since 3.
fn waiting_on(store: &TestStore, turn: &TurnKey, request: &str) {
    store.at(1).create(&turn.session);
    store.at(2).accept(turn, entered(turn, Phase::Waiting));
    store.at(3).accept(turn, asked(turn, question(request)));
}

/// `turn-1` of `session-1`, waiting on `request-1`.
fn subject(store: &TestStore) -> TurnKey {
    let turn = turn("session-1", "turn-1");
    waiting_on(store, &turn, "request-1");
    turn
}

/// The plain prepare of the operation `name`, an empty answer to `request`.
fn prepare_answer(store: &TestStore, turn: &TurnKey, request: &str, name: &str) -> Operation {
    let prepared =
        store.prepare(turn, name, AnswerDelivery::new(id(request), Answer::default())).unwrap();
    assert!(prepared.created);
    prepared.operation
}

/// `operation-1`, prepared at 10 for the [`subject`].
fn prepared(store: &TestStore, turn: &TurnKey) -> Operation {
    prepare_answer(&store.at(10), turn, "request-1", "operation-1")
}

fn retry_later() -> Failure {
    FailureCode::RuntimeUnavailable.because("retry later")
}
