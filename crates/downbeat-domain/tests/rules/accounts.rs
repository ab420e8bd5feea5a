//! Reports, results, and what a list says of a session's past.

use std::time::Duration;

use downbeat_conformance::terms::{
    asked, collaboration, ended, id, ms, question, session, spawned, workspace,
};
use downbeat_domain::{
    Agent, CollaborationKind, FailureCode, Outcome, Report, SessionKey, Standing, TurnKey, Usage,
    WorkReport,
};

use crate::store::{Store, capable, sub_agent};

const HOUR: i64 = 3_600_000;
/// The midnight in UTC that starts 2027-03-28, the day on which the clocks of Paris go forward.
const MIDNIGHT: i64 = 1_806_192_000_000;

fn spend(store: &Store, turn: &TurnKey, cost: Option<f64>, currency: Option<&str>) {
    let mut usage = Usage::default();
    (usage.input_tokens, usage.cost, usage.currency) = (Some(10), cost, currency.map(Into::into));
    store.accept(turn, Report::Usage { turn: turn.to_ref(), usage });
}

/// A turn that costs `cost`, and completes `hour` hours after [`MIDNIGHT`].
fn work(store: &Store, key: &SessionKey, hour: i64, cost: f64) {
    let store = store.at(MIDNIGHT + hour * HOUR);
    let turn = store.send(key, &format!("task {hour}"));
    spend(&store, &turn, Some(cost), None);
    store.finish(&turn);
}

fn report(store: &Store, hours: u64, at_hour: i64, zone: &str) -> WorkReport {
    let (period, now) = (Duration::from_secs(hours * 3600), ms(MIDNIGHT + at_hour * HOUR));
    store.ask(|read| read.work_report(&workspace(), period, now, &id(zone)))
}

#[test]
fn a_turn_counts_for_the_local_day_on_which_it_settled() {
    let (store, key) = Store::idle();
    for (hour, cost) in [(-100, 64.0), (-2, 1.0), (-1, 2.0), (21, 4.0), (22, 8.0)] {
        work(&store, &key, hour, cost);
    }
    let days = |zone| {
        let days = report(&store, 48, 23, zone).days.into_iter();
        Vec::from_iter(days.map(|day| format!("{} {}", day.day, day.tally.cost.unwrap())))
    };
    assert_eq!(days("UTC"), ["2027-03-27 3", "2027-03-28 12"]);
    assert_eq!(days("Europe/Paris"), ["2027-03-27 1", "2027-03-28 6", "2027-03-29 8"]);
}

#[test]
fn a_child_counts_once_for_its_root_and_for_its_own_agent() {
    let (store, key) = Store::idle();
    let store = store.at(MIDNIGHT);
    let parent = store.send(&key, "lead");
    store.deliver(&parent, capable());
    let mut request = collaboration(CollaborationKind::Delegate, &key, "help");
    request.agent = Some(Agent::named("helper"));
    let child = store.collaborate(request).unwrap().target_turn_key().unwrap();
    store.accept(&parent, spawned(&parent, &sub_agent("own"), "spawn"));
    spend(&store, &parent, Some(1.0), Some("USD"));
    spend(&store, &child, Some(2.0), None);

    let report = report(&store, 1, 0, "UTC");
    assert_eq!(report.sessions.len(), 1);
    let root = &report.sessions[0];
    assert_eq!((&root.tally, root.standing), (&report.totals, Standing::Working));
    assert_eq!((report.totals.turns, report.totals.cost), (2, Some(3.0)));
    assert_eq!((&*report.agents[0].agent, report.agents[0].tally.cost), ("helper", Some(2.0)));
    assert_eq!(report.days[0].agents, report.agents);

    let result = store.ask(|read| read.run_result(&parent));
    assert_eq!((result.cost, result.input_tokens, result.succeeded), (Some(3.0), 20, false));
}

#[test]
fn other_currencies_and_missing_costs_are_kept_apart() {
    let (store, key) = Store::idle();
    let store = store.at(MIDNIGHT);
    for (name, cost, currency) in [("a", Some(2.0), Some("EUR")), ("b", None, None)] {
        let turn = store.send(&key, name);
        spend(&store, &turn, cost, currency);
        store.finish(&turn);
    }
    let totals = report(&store, 1, 0, "UTC").totals;
    assert_eq!((totals.cost, totals.turns_without_cost), (None, 1));
    assert_eq!(totals.other_costs, [("EUR".to_owned(), 2.0)].into());
}

#[test]
fn an_old_session_is_listed_only_while_it_waits() {
    let (store, turn) = Store::running();
    store.create(&session("old"));
    work(&store, &session("old"), -100, 1.0);
    store.at(MIDNIGHT).create(&session("unused"));
    store.accept(&turn, asked(&turn, question("which")));

    let listed = report(&store, 1, 0, "UTC").sessions;
    let listed =
        Vec::from_iter(listed.iter().map(|it| (it.id.as_str(), it.standing, &*it.summary)));
    assert_eq!(listed, [("main", Standing::NeedsYou, "1 open question")]);
}

#[test]
fn a_session_keeps_its_first_task_and_its_latest_hidden_failure() {
    let (store, key) = Store::idle();
    let shown = || {
        let view = store.ask(|read| read.session_view(&key));
        (view.task, view.earlier_failure.map(|failure| failure.to_string()))
    };
    assert_eq!(shown(), (None, None));
    let [first, second, third] = ["first", "second", "third"].map(|text| store.send(&key, text));
    store.accept(&first, ended(&first, FailureCode::AgentError.because("no")));
    store.finish(&second);
    assert_eq!(shown(), (Some("first".to_owned()), Some("turn 1 failed".to_owned())));

    store.accept(&third, ended(&third, Outcome::Interrupted));
    assert_eq!(shown().1, None, "the last outcome says it");
    store.finish(&store.send(&key, "fourth"));
    assert_eq!(shown().1.as_deref(), Some("turn 3 interrupted"));
}
