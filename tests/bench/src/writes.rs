//! Durable writes: the six store calls of an approval's life, each acknowledged on its own.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use downbeat_conformance::terms;
use downbeat_domain::{
    Agent, Disposition, Interaction, NewSession, Outcome, Page, Phase, Report, SessionKey,
    ToolKind, Tx, WorkerId,
};
use downbeat_host::SystemClock;
use downbeat_ports::{Clock, Store};
use downbeat_sqlite::SqliteStore;
use tokio::runtime::Runtime;

use crate::bare::BareSqlite;
use crate::plot::{self, Point};
use crate::slow_disk;
use crate::table::{Rounds, percentile};

const PERIOD: Duration = Duration::from_secs(1);

/// Unless `is_whole`, it measures only what the release does too.
pub fn measure(scratch: &Path, rounds: usize, plot: Option<&Path>, is_whole: bool) -> Result<()> {
    let runtime = Runtime::new()?;
    let bare = BareSqlite::open(&scratch.join("bare-writes.db"))?;
    let stores: [Arc<dyn Store>; 1] = [Arc::new(SqliteStore::open(scratch.join("writes.db"))?)];
    let run = |callers| runtime.block_on(load(&stores, callers, PERIOD));
    run(8)?;
    let compare = |disk: &str| {
        [(1, "1 caller"), (64, "64 callers")].into_iter().try_for_each(|(callers, name)| {
            let taken = Rounds::take(rounds, || Ok(run(callers)?.rate), || bare.rate(PERIOD))?;
            taken.print(&format!("Durable writes{disk}, {name}"), "/s");
            anyhow::Ok(())
        })
    };
    compare("")?;
    if is_whole {
        slow_disk::with(&bare, || compare(" on a slow disk"))?;
        let busy = || {
            let before = writer_microseconds()?;
            let writes = run(64)?.rate * PERIOD.as_secs_f64();
            Ok((writer_microseconds()? - before) / writes)
        };
        Rounds::take(rounds, busy, || Ok(1e6 / bare.rate(PERIOD)?))?
            .print("The writer's processor time for a write of 64 callers", "µs");
    }
    if let Some(file) = plot {
        let points = (0..8).map(|power| run(1 << power)).collect::<Result<Vec<_>>>()?;
        std::fs::write(file, plot::draw(&points, bare.rate(PERIOD)?))?;
    }
    Ok(())
}

/// How long the store's writer has run on a processor.
fn writer_microseconds() -> Result<f64> {
    for thread in std::fs::read_dir("/proc/self/task")? {
        let thread = thread?.path();
        if std::fs::read_to_string(thread.join("comm")).is_ok_and(|it| it == "store-writer\n") {
            let times = std::fs::read_to_string(thread.join("schedstat"))?;
            return Ok(times.split(' ').next().unwrap_or_default().parse::<f64>()? / 1000.0);
        }
    }
    bail!("the store's writer was not found")
}

/// Has `callers`, spread over `stores`, write for `period`, each in a new session of its own.
pub async fn load(stores: &[Arc<dyn Store>], callers: usize, period: Duration) -> Result<Point> {
    let mut ready = Vec::new();
    for store in stores.iter().cycle().take(callers) {
        ready.push(Caller::new(store.clone()).await?);
    }
    let start = Instant::now();
    let tasks: Vec<_> = ready.into_iter().map(|c| tokio::spawn(c.work(start + period))).collect();
    let mut done = Vec::new();
    for task in tasks {
        done.push(task.await??);
    }
    let seconds = start.elapsed().as_secs_f64();
    for caller in &done {
        caller.verify().await?;
    }
    let waits = || done.iter().flat_map(|caller| &caller.waits_ms).copied();
    let rate = waits().count() as f64 / seconds;
    Ok(Point { callers, rate, median_ms: percentile(waits(), 50), p99_ms: percentile(waits(), 99) })
}

struct Caller {
    store: Arc<dyn Store>,
    session: SessionKey,
    lives: usize,
    waits_ms: Vec<f64>,
}

impl Caller {
    async fn new(store: Arc<dyn Store>) -> Result<Self> {
        let session =
            SessionKey::made_by(&terms::workspace(), None, &downbeat_host::new_request_id());
        let new = NewSession::new(session.clone(), Agent::named("claude"), "/project");
        store
            .transact(&session, SystemClock::default().now(), move |tx| tx.create_session(&new))
            .await?;
        Ok(Self { store, session, lives: 0, waits_ms: Vec::new() })
    }

    async fn work(mut self, until: Instant) -> Result<Self> {
        while Instant::now() < until {
            self.run_one_approval().await?;
            self.lives += 1;
        }
        Ok(self)
    }

    async fn run_one_approval(&mut self) -> Result<()> {
        static TURNS: AtomicU64 = AtomicU64::new(0);
        // As scattered as the ids of real turns.
        let number = TURNS.fetch_add(1, Ordering::Relaxed).to_string();
        let turn = self.session.turn(&downbeat_domain::TurnId::derived([number.as_str()]));
        let request = terms::approval("request", ToolKind::Execute);
        let (question, allow) = (Interaction::id_for(&turn, &request.request), terms::allow());

        self.report(terms::entered(&turn, Phase::Running)).await?;
        self.report(terms::asked(&turn, request)).await?;
        let answered = self.write(move |tx| tx.answer(&question, &allow, None)).await?;
        let operation = answered.operation.context("the answer was not taken")?;
        let worker = WorkerId::labeled("bench", 1);
        let claim = move |tx: &mut Tx<'_>| {
            let until = tx.now() + Duration::from_secs(30);
            tx.claim(&operation.session().workspace, &operation.id, &worker, until)
        };
        let lease = self.write(claim).await?.and_then(|held| held.lease()).context("no lease")?;
        self.write(move |tx| tx.complete(&lease, &Disposition::Answered)).await?;
        self.report(terms::ended(&turn, Outcome::Completed)).await
    }

    async fn report(&mut self, report: Report) -> Result<()> {
        let session = self.session.clone();
        ensure!(
            self.write(move |tx| tx.apply_report(&session, &report)).await?,
            "a report was ignored"
        );
        Ok(())
    }

    async fn write<T: Send + 'static>(
        &mut self,
        rules: impl Fn(&mut Tx<'_>) -> downbeat_domain::Result<T> + Send + 'static,
    ) -> Result<T> {
        let start = Instant::now();
        let result =
            self.store.transact(&self.session, SystemClock::default().now(), rules).await?;
        self.waits_ms.push(start.elapsed().as_secs_f64() * 1000.0);
        Ok(result)
    }

    async fn verify(&self) -> Result<()> {
        let (session, page) = (self.session.clone(), Page::newest(self.lives + 1));
        let turns = self.store.query(move |store| store.rows().turns(&session, &page)).await?;
        let completed = turns.iter().filter(|turn| turn.result().is_some()).count();
        ensure!(completed == self.lives, "{completed} of {} turns are stored", self.lives);
        Ok(())
    }
}
