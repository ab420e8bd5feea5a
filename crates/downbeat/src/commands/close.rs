//! `close` and `rm`.

use anyhow::Result;
use downbeat_domain::SessionName;

use super::Context;
use crate::display::units;
use crate::exit::Exit;
use crate::terminal::clean;

#[derive(clap::Args)]
pub struct CloseArgs {
    /// The session
    session: SessionName,
}

pub async fn close(context: &Context, args: CloseArgs) -> Result<Exit> {
    let closed = context.client().await?.close(args.session.as_str()).await?;
    context.print(&closed, || format!("closed {}", clean::line(closed.name.as_str())))
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The session, which goes with all those below it
    session: SessionName,
    /// Discard what is only in its worktree: uncommitted work, ignored files and stray commits
    #[arg(long)]
    force: bool,
}

pub async fn remove(context: &Context, args: RemoveArgs) -> Result<Exit> {
    let client = context.client().await?;
    let session = client.summary(args.session.as_str()).await?;
    let gone = client.remove(&session.id, args.force).await?;
    context.print(&gone, || {
        let mut text = format!("deleted {}", clean::line(session.name.as_str()));
        if gone.removed.len() > 1 {
            text += &format!(" and {} below it", units::count(gone.removed.len() - 1, "session"));
        }
        for branch in &gone.kept_branches {
            text +=
                &format!("\nkept the branch {}, which has unmerged commits", clean::line(branch));
        }
        for path in &gone.kept_worktrees {
            text +=
                &format!("\nkept the worktree {}, which another session uses", clean::line(path));
        }
        text
    })
}
