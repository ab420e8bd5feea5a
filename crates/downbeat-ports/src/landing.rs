//! What the steps of a landing return. They are methods of [`Workspaces`](crate::Workspaces).

use downbeat_domain::Candidate;

/// A session's work, merged onto the tip of a branch.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Staged {
    /// The commits that were merged.
    pub candidate: Candidate,
    /// What came of it.
    pub merge: Merge,
    /// A sentence for each thing that the checkout lacks, such as a submodule.
    pub missing: Vec<String>,
}

impl Staged {
    /// The merge of `candidate`.
    pub fn new(candidate: Candidate, merge: Merge) -> Self {
        Self { candidate, merge, missing: Vec::new() }
    }
}

/// What came of a merge.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Merge {
    /// It is checked out in this folder, away from the user's, and is not committed yet.
    Clean(String),
    /// The branch has all of the work already.
    Unchanged,
    /// These files conflict.
    Conflict(Vec<String>),
}

/// What came of moving a branch.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum BranchUpdate {
    /// The branch has the commit, from this call or an earlier one.
    Done,
    /// Nothing happened, because the branch is no longer where it was.
    TipMoved,
    /// Nothing happened, because of the state of the branch's checkout. This says what that is.
    Clash(String),
}
