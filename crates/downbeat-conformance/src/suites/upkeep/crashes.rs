//! The trash through a host that is killed at each of its writes in turn.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use downbeat_domain::trash::TrashedFiles;
use downbeat_domain::{Agent, NewSession, Outcome, Phase, Reader, Result, Scope, Worktree};
use downbeat_host::Host;
use downbeat_ports::{Environment, Workspaces, WorktreePlan, WorktreeRequest};

use super::say;
use crate::terms::{ended, entered, id, session, turn};
use crate::{Fixture, Harness};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Place {
    InUse,
    InTrash,
    Gone,
}

/// One worktree, which the sessions `a` and `b` share.
struct Files(Mutex<Place>);

impl Files {
    fn shift(&self, from: Place, to: Place) {
        let mut place = self.0.lock().unwrap();
        *place = if *place == from { to } else { *place };
    }
}

#[async_trait]
impl Workspaces for Files {
    async fn trash_worktree(&self, _: &Worktree) -> Result<bool> {
        self.shift(Place::InUse, Place::InTrash);
        Ok(false)
    }
    async fn restore_worktree(&self, worktree: &Worktree) -> Result<Worktree> {
        self.shift(Place::InTrash, Place::InUse);
        Ok(worktree.clone())
    }
    async fn purge_worktree(&self, _: &Worktree) -> Result<()> {
        self.shift(Place::InTrash, Place::Gone);
        Ok(())
    }
    async fn resolve_folder(&self, _: &str) -> Result<String> {
        unreachable!()
    }
    async fn plan_worktree(&self, _: &WorktreeRequest) -> Result<WorktreePlan> {
        unreachable!()
    }
    async fn create_worktree(&self, _: &WorktreePlan, _: &Environment) -> Result<()> {
        unreachable!()
    }
    async fn discard_worktree(&self, _: &Worktree) -> Result<()> {
        unreachable!()
    }
    async fn check_removable(&self, _: &Worktree) -> Result<()> {
        unreachable!()
    }
    async fn remove_worktree(&self, _: &Worktree, _: bool) -> Result<bool> {
        unreachable!()
    }
}

fn place_of(harness: &Harness<'_>, name: &str) -> Place {
    match harness.store().read(&session(name), |read, key| read.rows().session(key)) {
        None => Place::Gone,
        Some(session) if session.is_live() => Place::InUse,
        Some(_) => Place::InTrash,
    }
}

/// Whether no erasure and no move of a worktree is left to finish.
fn is_settled(read: Reader<'_>) -> Result<bool> {
    let mut marks = read.rows().deleted_sessions()?.into_iter().filter_map(|it| it.deleted);
    Ok(marks.all(|mark| !mark.erasing && mark.files != TrashedFiles::Moving))
}

/// Runs the trash until the host is killed, or has nothing left to finish.
async fn tend(host: &Host) {
    let settled = async {
        while !host.read(is_settled).await.unwrap() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = host.run_trash(|| async {}) => {}
        () = settled => {}
    }
}

/// After each crash every session is whole or gone, and its worktree is where its sessions are. In
/// the end the last one expires.
pub fn a_crash_at_any_write_loses_no_record_and_no_worktree(fixture: &dyn Fixture) {
    use Place::{Gone, InTrash, InUse};
    let mut harness = Harness::empty(fixture);
    let files = Arc::new(Files(Mutex::new(InUse)));
    let boot = |harness: &mut Harness<'_>| harness.boot(|it| it.workspaces(files.clone()).open());
    // More than one step erases.
    let text = "word ".repeat(150_000);
    for turn in ["a", "b"].map(|name| turn(name, "t")) {
        let (store, mut new) =
            (harness.store(), NewSession::new(turn.session.clone(), Agent::named("codex"), "/w"));
        new.worktree = Some(Worktree::new("/".into(), "/w".into(), "topic".into()));
        store.write(&new, |tx, new| tx.create_session(new)).unwrap();
        store.accept(&turn, entered(&turn, Phase::Running));
        ["one", "two"].into_iter().for_each(|name| say(&store, &turn, name, &text));
        store.accept(&turn, ended(&turn, Outcome::Completed));
    }

    let script = [("a", InTrash), ("b", InTrash), ("a", InUse), ("a", InTrash), ("b", Gone)];
    for (step, (name, wanted)) in script.into_iter().enumerate() {
        for writes in 0.. {
            let (key, request) = (session(name), id(&step.to_string()));
            boot(&mut harness);
            harness.crash_during(writes, async |host| match wanted {
                InTrash => drop(host.trash(&key, request, None).await.unwrap()),
                InUse => host.restore(&key, None, request).await.unwrap(),
                Gone => host.purge(&key).await.unwrap(),
            });
            while !harness.store().read(&(), |read, ()| is_settled(read)) {
                boot(&mut harness);
                harness.crash_during(1, tend);
            }

            let places = ["a", "b"].map(|name| place_of(&harness, name));
            let expected = [InUse, InTrash].into_iter().find(|place| places.contains(place));
            assert_eq!(Some(*files.0.lock().unwrap()), expected, "step {step}, write {writes}");
            for (name, _) in ["a", "b"].into_iter().zip(places).filter(|(_, place)| *place != Gone)
            {
                let stored = harness.store().read(&session(name), |read, key| {
                    read.rows().message_text(key, &id("two"), usize::MAX)
                });
                assert!(stored == text, "step {step}, write {writes}: {name} lost text");
            }
            if place_of(&harness, name) == wanted {
                break;
            }
        }
    }

    boot(&mut harness);
    let host = harness.host().clone();
    harness.at(30 * 86_400_000);
    let expired = host.wait_until(Scope::Store, |read| {
        Ok(read.rows().deleted_sessions()?.is_empty().then_some(()))
    });
    crate::block_on(async {
        tokio::select! {
            () = host.run_trash(|| async {}) => {}
            expired = expired => expired.unwrap(),
        }
    });
    assert_eq!((place_of(&harness, "a"), *files.0.lock().unwrap()), (Gone, Gone));
}
