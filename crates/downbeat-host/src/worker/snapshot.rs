//! Captures a turn's folder, before its prompt is sent and after it has settled.
//!
//! A capture that fails or runs out of time is recorded as that, and never fails the turn.

use std::sync::Arc;

use downbeat_domain::changes::{Briefing, Opening, Overlap};
use downbeat_domain::operation::Captured;
use downbeat_domain::{
    Changes, ErrorCode, FailureCode, Result, Scope, SnapshotId, SnapshotSettings, Span, TurnKey,
};
use downbeat_ports::Snapshots;
use futures_util::future::try_join;

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;
use crate::files::kept_spans;

impl Core {
    /// Returns `None` if this host takes no snapshots.
    pub(super) async fn take_opening_snapshot(&self, turn: &TurnKey) -> Result<Option<Opening>> {
        let settings = self.config().snapshots;
        let Some(snapshots) = self.snapshots.as_deref() else { return Ok(None) };
        let key = turn.clone();
        let found = self.read(move |store| {
            let folder = store.session(&key.session)?.cwd;
            let neighbors = settings.enabled.then(|| store.neighbors(&key.session)).transpose()?;
            Ok((folder, neighbors, store.briefing(&key)?))
        });
        let (folder, neighbors, briefing) = found.await?;
        let mut opening = match (neighbors, &briefing) {
            (Some(neighbors), _) => {
                self.mark_overlap(&neighbors.affected, &Overlap::Turn(turn.clone())).await?;
                let capture = self.in_time(snapshots.capture(&folder, &settings)).await;
                let mut opening = Opening::new(capture.map(|capture| capture.id));
                opening.overlaps = neighbors.at_work;
                opening
            }
            // A consult is still told its task.
            (None, Some(_)) => Opening::new(Err("snapshots are off".to_owned())),
            (None, None) => return Ok(None),
        };
        if let Some(mut briefing) = briefing {
            let patch = match &opening.snapshot {
                Ok(_) => self.in_time(patch_so_far(snapshots, &mut briefing, &settings)).await,
                Err(error) => Err(error.clone()),
            };
            opening.briefing = Some(briefing.text(patch));
        }
        Ok(Some(opening))
    }

    /// Gives `folder` the files that `turn` left. If those were never captured, it stays as it is.
    pub(super) async fn restore_files_of(
        self: &Arc<Self>,
        turn: &TurnKey,
        folder: &str,
    ) -> Result<()> {
        let key = turn.clone();
        let source = Scope::Session(key.session.clone());
        let files = self.wait_until(source, move |store| {
            let turn = store.turn(&key)?;
            Ok(turn.is_over().then_some(turn.files))
        });
        let Some(after) = files.await?.after else { return Ok(()) };
        let snapshots = self.snapshots()?;
        let settings = self.config().snapshots;
        let span = Span::new(snapshots.capture(folder, &settings).await?.id, after);
        match snapshots.apply(folder, &span, &settings).await?.first() {
            Some(left) => Err(ErrorCode::Io.because(format!("cannot restore {left}"))),
            None => Ok(()),
        }
    }

    pub(super) async fn take_closing_snapshot(&self, turn: &TurnKey) -> AttemptResult<Captured> {
        let key = turn.clone();
        let found = self.read(move |store| {
            let turn = store.turn(&key)?;
            Ok((store.session(&key.session)?.cwd, store.goal_baseline(&turn)?, turn.files.before))
        });
        let (folder, baseline, before) = found.await?;
        let work = async {
            let snapshots = self.snapshots()?;
            let settings = self.config().snapshots;
            let commit = async {
                match self.workspaces.get() {
                    Some(workspaces) => workspaces.present_commit(&folder).await,
                    None => Ok(None),
                }
            };
            let (capture, commit) = try_join(snapshots.capture(&folder, &settings), commit).await?;
            let changes = changes_since(snapshots, before.as_ref(), &capture.id).await?;
            let goal_changes = match &baseline {
                None => None,
                Some(_) if baseline == before => Some(changes),
                // A baseline that has been pruned must not cost the turn its own snapshot.
                Some(baseline) => (changes_since(snapshots, Some(baseline), &capture.id).await)
                    .inspect_err(|error| tracing::warn!(%error, "a goal's changes are not updated"))
                    .ok(),
            };
            let mut captured = Captured::new(capture.id, changes);
            captured.goal_changes = goal_changes;
            captured.last_edit = capture.last_edit;
            captured.commit = commit;
            Ok(captured)
        };
        let failed =
            |reason| AttemptError::Permanent(FailureCode::FilesUnavailable.because(reason));
        self.in_time(work).await.map_err(failed)
    }
}

async fn changes_since(
    snapshots: &dyn Snapshots,
    before: Option<&SnapshotId>,
    now: &SnapshotId,
) -> Result<Changes> {
    let Some(before) = before.filter(|&before| before != now) else {
        return Ok(Changes::default());
    };
    let span = Span::new(before.clone(), now.clone());
    Ok(Changes::of(&snapshots.compare(&[span], &[], false).await?.files))
}

/// The changes of the session that asks a consult.
async fn patch_so_far(
    snapshots: &dyn Snapshots,
    briefing: &mut Briefing,
    settings: &SnapshotSettings,
) -> Result<Vec<u8>> {
    let mut spans = kept_spans(snapshots, &mut briefing.changes).await?;
    if let Some(before) = briefing.changes.open.clone() {
        spans.push(Span::new(before, snapshots.capture(&briefing.folder, settings).await?.id));
    }
    if spans.is_empty() { Ok(Vec::new()) } else { snapshots.patch(&spans, &[]).await }
}
