//! Figures for Prometheus.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use downbeat_domain::{Phase, Result};

use crate::Server;

/// What only the server can count. The rest is read from the store when asked for.
#[derive(Default)]
pub(crate) struct Metrics {
    /// By the first digit of the status.
    responses: [AtomicU64; 6],
    streams: AtomicU64,
}

/// Counts one event stream as open for as long as it lives.
pub(crate) struct OpenStream(Server);

impl OpenStream {
    pub(crate) fn new(server: &Server) -> Self {
        server.0.metrics.streams.fetch_add(1, Ordering::Relaxed);
        Self(server.clone())
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.0.metrics.streams.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) async fn count(State(server): State<Server>, request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    if let Some(class) =
        server.0.metrics.responses.get(usize::from(response.status().as_u16() / 100))
    {
        class.fetch_add(1, Ordering::Relaxed);
    }
    response
}

pub(crate) async fn render(server: &Server) -> Result<String> {
    let (work, head) = server.host().read(|store| Ok((store.workload()?, store.head()?))).await?;
    let mut page = Exposition::default();
    let by_phase =
        [Phase::Submitted, Phase::Running, Phase::Waiting, Phase::Settling].map(|phase| {
            let count = work.open_turns.iter().filter(|open| **open == phase).count();
            (format!("{{phase=\"{phase}\"}}"), count as u64)
        });
    page.family("open_turns", "gauge", "Turns that have not settled.", &by_phase);
    let pending = work.pending_interactions as u64;
    page.single("pending_interactions", "gauge", "Questions that wait for an answer.", pending);
    let operations = work.open_operations as u64;
    page.single("open_operations", "gauge", "Operations that have not ended.", operations);
    page.single("agents", "gauge", "Agent processes.", work.agents as u64);
    page.single("events_total", "counter", "The last cursor of the log.", head.0);

    let Metrics { responses, streams } = &server.0.metrics;
    let responses = [2, 4, 5].map(|class| {
        (format!("{{class=\"{class}xx\"}}"), responses[class].load(Ordering::Relaxed))
    });
    page.family("http_responses_total", "counter", "Responses of the API.", &responses);
    page.single("event_streams", "gauge", "Open event streams.", streams.load(Ordering::Relaxed));
    let started = server.0.started_at.millis().unsigned_abs() / 1000;
    page.single("start_time_seconds", "gauge", "When the daemon started, in Unix time.", started);
    Ok(page.0)
}

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn single(&mut self, name: &str, kind: &str, help: &str, value: u64) {
        self.family(name, kind, help, &[(String::new(), value)]);
    }

    fn family(&mut self, name: &str, kind: &str, help: &str, samples: &[(String, u64)]) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.0, "# HELP downbeat_{name} {help}\n# TYPE downbeat_{name} {kind}");
        for (labels, value) in samples {
            let _ = writeln!(self.0, "downbeat_{name}{labels} {value}");
        }
    }
}
