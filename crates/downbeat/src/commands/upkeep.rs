//! `rename`, `rm`, `ls --deleted`, `restore` and `prune`.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use downbeat_api::{PruneRequest, Removed, RenameRequest, RestoreRequest, new_request_id};
use downbeat_domain::{
    ClientRequestId, DeletedSession, ErrorCode, OldSession, Pruned, SessionId, SessionName,
    Timestamp, spelling,
};

use super::Context;
use super::several::for_each;
use crate::chat::Drafts;
use crate::display::{self, units};
use crate::exit::{Exit, Refusal};
use crate::terminal::{Table, clean, paint};
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  downbeat rename 3f9c2a1b login-fix")]
pub struct RenameArgs {
    /// The session
    session: SessionName,
    /// Its new name
    name: SessionName,
    /// Make a repeat of this command change nothing
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

pub async fn rename(context: &Context, args: RenameArgs) -> Result<Exit> {
    let key = args.request_id.unwrap_or_else(new_request_id);
    let request = RenameRequest::new(args.name);
    let renamed = context.client().await?.rename(args.session.as_str(), &key, &request).await?;
    context
        .print(&renamed, || clean::line(&format!("renamed {} to {}", args.session, renamed.name)))
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The sessions, each of which goes with all those below it
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<SessionName>,
    /// Also if its worktree holds uncommitted work, ignored files or stray commits
    #[arg(long)]
    force: bool,
    /// Erase it now and for good; this also takes a session that is in the trash
    #[arg(long)]
    purge: bool,
    /// Make a repeat of this command succeed too
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

pub async fn remove(context: &Context, args: RemoveArgs) -> Result<Exit> {
    let client = context.client().await?;
    let key = args.request_id.clone().unwrap_or_else(new_request_id);
    // All are looked up first, since one may go with another that is above it.
    let mut sessions = Vec::new();
    for name in &args.sessions {
        sessions.push((name, client.summary(name.as_str()).await.map(|live| live.id)));
    }
    let (mut removed, mut done) = (HashSet::new(), HashSet::new());
    let verb = if args.purge { "purged" } else { "deleted" };
    for_each(context, sessions, async |(name, live)| {
        if done.contains(name) || live.as_ref().is_ok_and(|id| removed.contains(id)) {
            let said = clean::line(&format!("{name} is already {verb}"));
            return Ok((Removed::default(), paint::dim(said)));
        }
        let gone = match live {
            Err(error) if !error.is(ErrorCode::NotFound) => return Err(error.into()),
            // By name, so that a repeat finds what it has removed.
            _ if !args.purge => client.trash(name.as_str(), &key, args.force).await?,
            Ok(id) => client.remove(&id, args.force).await?,
            Err(missing) => match client.purge(name.as_str()).await {
                Err(error) if !error.is(ErrorCode::NotFound) => return Err(error.into()),
                // A purge leaves nothing by which a repeat could be recognised.
                Err(_) if args.request_id.is_some() => Removed::default(),
                purged => purged.map_err(|_| missing)?,
            },
        };
        removed.extend(gone.removed.iter().cloned());
        done.insert(name.clone());
        if args.purge {
            erase_drafts(context, &gone.removed).await?;
        }
        let said = removal(context, name, &gone, verb);
        Ok((gone, said))
    })
    .await
}

/// A daemon does this too, but only in its own home, and after it has replied.
async fn erase_drafts(
    context: &Context,
    purged: impl IntoIterator<Item = &SessionId>,
) -> Result<()> {
    for id in purged {
        Drafts::of_session(context, id).erase().await?;
    }
    Ok(())
}

fn removal(context: &Context, session: &SessionName, gone: &Removed, verb: &str) -> String {
    let name = gone.name.as_ref().unwrap_or(session);
    let mut said = format!("{verb} {}", clean::line(name.as_str()));
    if gone.removed.len() > 1 {
        said += &format!(" and {} below it", units::count(gone.removed.len() - 1, "session"));
    }
    if let Some(expiry) = gone.expires_at.filter(|expiry| *expiry > units::now()) {
        let restore = context.command("restore", name);
        said += &paint::dim(format!("; for {}, `{restore}` brings it back", time_left(expiry)));
    }
    for branch in &gone.kept_branches {
        said += &format!("\nkept the branch {}, which has unmerged commits", clean::line(branch));
    }
    for path in &gone.kept_worktrees {
        said += &format!("\nkept the worktree {}, which another session uses", clean::line(path));
    }
    said
}

pub async fn list_deleted(context: &Context) -> Result<Exit> {
    let deleted = context.client().await?.deleted_sessions().await?;
    let row = |session: &DeletedSession| {
        let origin = session.worktree.as_ref().and_then(|worktree| worktree.origin.as_ref());
        [
            paint::bold(clean::line(session.name.as_str())),
            clean::line(&format!("{:.8}", session.id)),
            clean::line(&session.agent),
            format!("{} ago", units::age(session.deleted_at)),
            time_left(session.expires_at),
            display::folder(origin.unwrap_or(&session.cwd)),
            clean::line(session.task.as_deref().unwrap_or_default()),
        ]
    };
    let head = ["SESSION", "ID", "AGENT", "DELETED", "KEPT FOR", "FOLDER", "TASK"];
    context.print_list(&deleted, "the trash is empty", || Table::new(head, deleted.iter().map(row)))
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  downbeat ls --deleted\n  downbeat restore api")]
pub struct RestoreArgs {
    /// The sessions in the trash; a name means the one that was removed last
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<String>,
    /// Give it this name, as when its own has been taken
    #[arg(long)]
    name: Option<SessionName>,
    /// Make a repeat of this command succeed too
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

pub async fn restore(context: &Context, args: RestoreArgs) -> Result<Exit> {
    let key = args.request_id.unwrap_or_else(new_request_id);
    let mut request = RestoreRequest::default();
    request.name = args.name;
    if request.name.is_some() && args.sessions.len() > 1 {
        return Err(Refusal::invalid("--name goes with one session").into());
    }
    let client = context.client().await?;
    for_each(context, args.sessions, async |session| {
        let restored = client.restore(SessionName::new(session)?.as_str(), &key, &request).await?;
        let branch =
            restored.worktree.as_ref().map(|it| format!(", with its worktree on {}", it.branch));
        let said =
            clean::line(&format!("restored {}{}", restored.name, branch.unwrap_or_default()));
        Ok((restored, said))
    })
    .await
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  downbeat prune --older-than 90d --dry-run")]
pub struct PruneArgs {
    /// How long a session must have been idle, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = parse_age)]
    older_than: Duration,
    /// Only list what would go
    #[arg(long)]
    dry_run: bool,
    /// Taken for scripts' sake; a repeat finds the same sessions gone
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

/// A duration that needs its unit. Taken for seconds, `90` would erase nearly everything.
fn parse_age(typed: &str) -> Result<Duration, String> {
    let is_bare = typed.trim().parse::<f64>().is_ok_and(|number| number != 0.0);
    let age = text::parse_duration(typed).ok().filter(|_| !is_bare);
    age.ok_or_else(|| "write it with a unit, such as 90d for days or 12h for hours".to_owned())
}

pub async fn prune(context: &Context, args: PruneArgs) -> Result<Exit> {
    let mut request = PruneRequest::new(spelling::millis(args.older_than));
    request.dry_run = args.dry_run;
    let pruned = context.client().await?.prune(&request).await?;
    if !pruned.dry_run {
        erase_drafts(context, pruned.pruned.iter().map(|old| &old.id)).await?;
    }
    context.print(&pruned, || describe(&pruned))
}

fn describe(pruned: &Pruned) -> String {
    let verb = if pruned.dry_run { "would purge" } else { "purged" };
    let gone =
        |old: &OldSession| format!("{verb} {}, idle for {}", old.name, units::age(old.updated_at));
    let kept = |old: &OldSession| {
        format!("kept {}: {}", old.name, old.reason.as_deref().unwrap_or_default())
    };
    let lines = pruned.pruned.iter().map(gone).chain(pruned.skipped.iter().map(kept));
    let total = format!("{verb} {}", units::count(pruned.pruned.len(), "session"));
    Vec::from_iter(lines.chain([total]).map(|line| clean::line(&line))).join("\n")
}

/// How long it is until `time`: in days to the nearest, or exactly if under two.
fn time_left(time: Timestamp) -> String {
    const DAY: u64 = 24 * 60 * 60;
    let left = time.since(units::now());
    match left.as_secs() {
        seconds if seconds < 2 * DAY => units::duration(left),
        seconds => format!("{} days", (seconds + DAY / 2) / DAY),
    }
}
