//! `close` and `rm`.

use std::collections::HashSet;

use anyhow::Result;
use downbeat_api::Removed;
use downbeat_domain::{SessionName, SessionView};

use super::Context;
use super::several::for_each;
use crate::display::units;
use crate::exit::Exit;
use crate::terminal::clean;

#[derive(clap::Args)]
pub struct CloseArgs {
    /// The sessions
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<SessionName>,
}

pub async fn close(context: &Context, args: CloseArgs) -> Result<Exit> {
    let client = context.client().await?;
    for_each(context, args.sessions, async |name| {
        let closed = client.close(name.as_str()).await?;
        let text = format!("closed {}", clean::line(closed.name.as_str()));
        Ok((closed, text))
    })
    .await
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The sessions, each of which goes with all those below it
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<SessionName>,
    /// Discard what is only in a worktree: uncommitted work, ignored files and stray commits
    #[arg(long)]
    force: bool,
}

pub async fn remove(context: &Context, args: RemoveArgs) -> Result<Exit> {
    let client = context.client().await?;
    // All are looked up first, since one may go with another that is above it.
    let mut sessions = Vec::new();
    for name in &args.sessions {
        sessions.push(client.summary(name.as_str()).await);
    }
    let mut removed = HashSet::new();
    for_each(context, sessions, async |session| {
        let session = session?;
        let gone = match removed.contains(&session.id) {
            true => Removed::default(),
            false => client.remove(&session.id, args.force).await?,
        };
        removed.extend(gone.removed.iter().cloned());
        let text = removal(&session, &gone);
        Ok((gone, text))
    })
    .await
}

fn removal(session: &SessionView, gone: &Removed) -> String {
    let mut text = format!("deleted {}", clean::line(session.name.as_str()));
    if gone.removed.len() > 1 {
        text += &format!(" and {} below it", units::count(gone.removed.len() - 1, "session"));
    }
    for branch in &gone.kept_branches {
        text += &format!("\nkept the branch {}, which has unmerged commits", clean::line(branch));
    }
    for path in &gone.kept_worktrees {
        text += &format!("\nkept the worktree {}, which another session uses", clean::line(path));
    }
    text
}
