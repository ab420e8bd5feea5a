//! What all the host's work with snapshots has in common.

use downbeat_domain::changes::{DiffSource, Overlap};
use downbeat_domain::{ErrorCode, Result, Span, TurnKey};
use downbeat_ports::Snapshots;
use futures_util::future::try_join_all;

use crate::core::Core;

impl Core {
    pub(crate) fn snapshots(&self) -> Result<&dyn Snapshots> {
        let missing = || ErrorCode::SubjectState.because("this host takes no snapshots");
        self.snapshots.as_deref().ok_or_else(missing)
    }

    /// The output of `work`, unless it takes longer than a turn waits for a snapshot.
    pub(crate) async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T, String> {
        let limit = self.config().snapshots.timeout;
        match self.until(self.after(limit), work).await {
            Some(result) => result.map_err(|error| error.message),
            None => {
                Err(format!("a snapshot took longer than {limit:?}, the timeout in [snapshots]"))
            }
        }
    }

    /// Records `overlap` in each of `turns`. They may lie in different trees.
    pub(crate) async fn mark_overlap(&self, turns: &[TurnKey], overlap: &Overlap) -> Result<()> {
        let marks = turns.iter().map(|turn| {
            let key = turn.clone();
            let overlap = overlap.clone();
            self.write(&turn.session, move |tx| tx.record_overlap(&key, &overlap))
        });
        try_join_all(marks).await.map(drop)
    }
}

/// The spans of `source` that have not been pruned. It gets a warning if any have.
pub(crate) async fn kept_spans(
    snapshots: &dyn Snapshots,
    source: &mut DiffSource,
) -> Result<Vec<Span>> {
    let mut kept = Vec::new();
    for span in &source.spans {
        kept.extend(snapshots.holds(span).await?.then(|| span.clone()));
    }
    if kept.len() < source.spans.len() {
        let pruned = "the snapshots of some earlier turns have been pruned, so those are left out";
        source.warnings.push(pruned.to_owned());
    }
    Ok(kept)
}
