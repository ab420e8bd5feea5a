//! Works out a session's changes: for a client of this host, or as an operation for another node.

use downbeat_domain::changes::path_in_folder;
use downbeat_domain::operation::{Compared, Comparison, DiffAnswer, DiffFormat};
use downbeat_domain::{Changeset, ErrorCode, Lease, Result, SessionKey, Span};

use crate::attempt_error::AttemptResult;
use crate::core::Core;
use crate::files::kept_spans;

/// The largest patch that goes through the store to another node.
const RELAYED_PATCH_BYTES: usize = 8 << 20;

impl Core {
    pub(super) async fn answer_comparison(
        &self,
        lease: &Lease,
        mut task: Comparison,
    ) -> AttemptResult<Compared> {
        task.answer = Some(match self.compare(&lease.session, &task).await {
            Ok(DiffAnswer::Patch(patch)) if patch.len() > RELAYED_PATCH_BYTES => {
                let limit = RELAYED_PATCH_BYTES >> 20;
                let message =
                    format!("the patch is over {limit} MiB; name some paths, or ask its own node");
                DiffAnswer::Error { code: ErrorCode::LimitExceeded, message }
            }
            Ok(answer) => answer,
            Err(error) => DiffAnswer::Error { code: error.code, message: error.message },
        });
        Ok(self.checkpoint(lease, task).await.map(|()| Compared)?)
    }

    /// Answers `question` about a session whose snapshots are here.
    pub(crate) async fn compare(
        &self,
        key: &SessionKey,
        question: &Comparison,
    ) -> Result<DiffAnswer> {
        let key = key.clone();
        let turn = question.turn.clone();
        let found = self.read(move |store| {
            let source = match turn {
                Some(turn) => store.turn_diff(&store.resolve_turn(&key, &turn)?)?,
                None => store.session_diff(&key)?,
            };
            Ok((store.session(&key)?.cwd, source))
        });
        let (folder, mut source) = found.await?;
        let paths = question.paths.iter().map(|path| path_in_folder(&folder, path));
        let paths: Vec<_> = paths.collect::<Result<_>>()?;

        let snapshots = self.snapshots()?;
        let mut spans = kept_spans(snapshots, &mut source).await?;
        if let Some(before) = source.open {
            let now = snapshots.capture(&folder, &self.config().snapshots).await?;
            spans.push(Span::new(before, now.id));
        } else if spans.is_empty() {
            // If all have been pruned, comparing them gives the error that says so.
            spans = source.spans;
        }
        let mut changeset = match question.format {
            DiffFormat::Patch if spans.is_empty() => return Ok(DiffAnswer::Patch(Vec::new())),
            DiffFormat::Patch => {
                return snapshots.patch(&spans, &paths).await.map(DiffAnswer::Patch);
            }
            _ if spans.is_empty() => Changeset::default(),
            format => snapshots.compare(&spans, &paths, format == DiffFormat::Hunks).await?,
        };
        changeset.warnings.extend(source.warnings);
        Ok(DiffAnswer::Files(changeset))
    }
}
