//! Carries out an undo, a redo or a rewind: plan it, checkpoint the plan, and change the files.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use downbeat_domain::changes::Overlap;
use downbeat_domain::operation::{Undo, UndoKind, UndoPlan, Undone};
use downbeat_domain::{Error, FailureCode, Lease, Session, Span};
use downbeat_ports::Snapshots;

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

/// How many files an error names.
const NAMED_FILES: usize = 50;

impl Core {
    /// `failures` is how many earlier attempts have met an error.
    pub(super) async fn undo(
        &self,
        lease: &Lease,
        failures: u32,
        mut undo: Undo,
    ) -> AttemptResult<Undone> {
        if undo.selections.is_empty() {
            undo.plan = Some(UndoPlan::default());
            return Ok(self.checkpoint(lease, undo).await.map(|()| Undone)?);
        }
        let snapshots = self.snapshots().map_err(files_failed)?;
        let _files = self.lock_files(lease).await?;
        let key = lease.session.clone();
        let found = self.read(move |store| Ok((store.session(&key)?, store.neighbors(&key)?)));
        let (session, neighbors) = found.await?;

        let mut plan = match undo.plan.clone() {
            Some(plan) => plan,
            None => self.plan_undo(snapshots, &session, &undo).await?,
        };
        self.mark_overlap(&neighbors.affected, &Overlap::Undo(session.name.clone())).await?;
        undo.plan = Some(plan.clone());
        self.checkpoint(lease, undo.clone()).await?;

        let Some(span) = &plan.span else { return Ok(Undone) };
        let settings = self.config().snapshots;
        let left = match snapshots.apply(&session.cwd, span, &settings).await {
            Ok(left) => left,
            Err(error) if error.is_refusal() => return Err(files_failed(error)),
            Err(error) => {
                let failure = FailureCode::FilesUnavailable.because(format!(
                    "{error}; some files may have been taken back, so try again once that is put right"
                ));
                let may_retry = failures < self.timing().attempt_cap;
                return Err(match may_retry {
                    true => AttemptError::Transient(failure),
                    false => AttemptError::Permanent(failure),
                });
            }
        };
        if left != plan.left {
            plan.left = left;
            undo.plan = Some(plan);
            self.checkpoint(lease, undo).await?;
        }
        Ok(Undone)
    }

    async fn plan_undo(
        &self,
        snapshots: &dyn Snapshots,
        session: &Session,
        undo: &Undo,
    ) -> AttemptResult<UndoPlan> {
        let request = &undo.request;
        let is_careful =
            request.kind != UndoKind::Redo && !request.force && request.paths.is_empty();
        if is_careful {
            self.check_changes_are_own(snapshots, session, undo).await?;
        }
        let settings = self.config().snapshots;
        let revert = snapshots.plan_revert(&session.cwd, &undo.selections, &settings).await;
        let revert = revert.map_err(files_failed)?;
        if !revert.conflicts.is_empty() {
            let files = list(&revert.conflicts);
            return Err(conflict(format!("later edits clash, so nothing was changed:{files}")));
        }
        if is_careful && !revert.vanished.is_empty() {
            return Err(conflict(format!(
                "this would delete new files, which may be all that is left of these ignored or \
                 skipped ones:{}\nNothing was changed. {} to go on all the same.",
                list(&revert.vanished),
                way_on(request.kind)
            )));
        }
        if revert.selected == 0 && !request.paths.is_empty() {
            let message = "that turn has no changes left to undo in those paths, which are taken \
                           from the session's folder";
            return Err(AttemptError::Permanent(FailureCode::Rejected.because(message)));
        }

        let only = Vec::from_iter(undo.selections.iter().flat_map(|it| it.only.iter().cloned()));
        let undone = Vec::from_iter(undo.selections.iter().rev().map(|it| it.span.clone()));
        let skipped = snapshots.compare(&undone, &only, false).await.map_err(files_failed)?.skipped;
        let effect = snapshots.compare(std::slice::from_ref(&revert.span), &[], false).await;
        let mut plan = UndoPlan::new(revert.span, effect.map_err(files_failed)?.files);
        plan.skipped = skipped;
        plan.only = (revert.remaining > 0).then(|| [only, revert.implied].concat());
        Ok(plan)
    }

    /// Refuses if a file that is to be taken back may have been changed by something else.
    async fn check_changes_are_own(
        &self,
        snapshots: &dyn Snapshots,
        session: &Session,
        undo: &Undo,
    ) -> AttemptResult<()> {
        let targets = undo.targets.iter().filter(|target| target.has_changes);
        for (target, selection) in targets.zip(&undo.selections) {
            let key = session.key().turn(&target.turn);
            for doubt in self.read(move |store| store.doubts(&key)).await? {
                let folder = Path::new(&session.cwd);
                let mut paths = changed_paths(snapshots, folder, &selection.span).await?;
                paths.retain(|path| {
                    !selection.except.iter().any(|it| path.starts_with(folder.join(it)))
                });
                if let Some(other) = &doubt.within
                    && snapshots.holds(&other.span).await.map_err(files_failed)?
                {
                    let theirs =
                        changed_paths(snapshots, other.folder.as_ref(), &other.span).await?;
                    paths.retain(|path| theirs.contains(path));
                }
                if paths.is_empty() {
                    continue;
                }
                let paths = paths.iter().map(|path| path.strip_prefix(folder).unwrap_or(path));
                let files = list(&Vec::from_iter(paths.map(Path::display)));
                let way_on = way_on(undo.request.kind);
                return Err(conflict(format!(
                    "{}, so it cannot be told who changed:{files}\nNothing was changed. {way_on} to \
                     take back all of it.",
                    doubt.reason
                )));
            }
        }
        Ok(())
    }
}

/// How a person overrules a doubt.
fn way_on(kind: UndoKind) -> &'static str {
    match kind {
        UndoKind::Undo => "Name the paths to undo, or give --force",
        _ => "Give --force",
    }
}

/// The whole paths of the files that `span` changes in `folder`.
async fn changed_paths(
    snapshots: &dyn Snapshots,
    folder: &Path,
    span: &Span,
) -> AttemptResult<BTreeSet<PathBuf>> {
    let changeset = snapshots.compare(std::slice::from_ref(span), &[], false).await;
    let files = changeset.map_err(files_failed)?.files.into_iter();
    let paths = files.flat_map(|file| file.old_path.into_iter().chain([file.path]));
    Ok(paths.map(|path| folder.join(path)).collect())
}

/// Each of `files` on a line of its own.
fn list(files: &[impl Display]) -> String {
    let named: String = files.iter().take(NAMED_FILES).map(|file| format!("\n  {file}")).collect();
    match files.len().saturating_sub(NAMED_FILES) {
        0 => named,
        more => format!("{named}\n  and {more} more"),
    }
}

fn conflict(message: String) -> AttemptError {
    AttemptError::Permanent(FailureCode::FilesConflict.because(message))
}

fn files_failed(error: Error) -> AttemptError {
    AttemptError::Permanent(FailureCode::FilesUnavailable.because(error.message))
}
