//! Saying that `--session` has made a session, since its name may be a slip for another.

use downbeat_api::{Accepted, Client};
use downbeat_domain::{SessionName, SessionView};

use super::Context;
use crate::display;
use crate::terminal::{self, clean, paint};

/// How many of the newest sessions a name is compared with.
pub(super) const COMPARED: u32 = 200;

/// Says so if `accepted` made its session. With `quiet`, only if another has nearly that name.
pub async fn announce(context: &Context, client: &Client, accepted: &Accepted, quiet: bool) {
    if accepted.turn.number.is_some_and(|number| number > 1) {
        return;
    }
    // The prompt is on disk, so the command must go on to print or follow its turn.
    let Ok((sessions, _)) = client.recent_sessions(COMPARED).await else { return };
    let is_made = |it: &&SessionView| {
        it.id == accepted.turn.session && it.created_at >= accepted.turn.created_at
    };
    let Some(made) = sessions.iter().find(is_made) else { return };
    let name = clean::line(made.name.as_str());
    let place = match &made.worktree {
        Some(_) => "a new worktree".to_owned(),
        None => display::folder(&made.cwd),
    };
    let news = format!("new session {name}: {} in {place}", clean::line(&made.agent));

    match nearest(&made.name, &sessions) {
        Some(meant) => terminal::print_stderr(display::notice(&format!(
            "{news}\nif you meant {}, stop this one with `{}`",
            clean::line(meant.name.as_str()),
            context.command("close", &made.name)
        ))),
        None if quiet => {}
        None => terminal::print_stderr(paint::dim(news)),
    }
}

/// Says so if there is no session `name`, but one with nearly that name.
pub async fn warn_of_slip(client: &Client, name: &SessionName) -> anyhow::Result<()> {
    let (sessions, _) = client.recent_sessions(COMPARED).await?;
    if let Some(meant) = nearest(name, &sessions)
        && client.session(name.as_str()).await.is_err()
    {
        let [name, meant] = [name, &meant.name].map(|it| clean::line(it.as_str()));
        let news =
            format!("{name} will be a new session; if you meant {meant}, type /open {meant}");
        terminal::print_stderr(display::notice(&news));
    }
    Ok(())
}

/// The other session for whose name `typed` is most likely a slip.
pub(super) fn nearest<'a>(
    typed: &SessionName,
    sessions: &'a [SessionView],
) -> Option<&'a SessionView> {
    let near =
        sessions.iter().filter_map(|it| Some((slips(typed.as_str(), it.name.as_str())?, it)));
    near.min_by_key(|(slips, _)| *slips).map(|(_, meant)| meant)
}

/// How many slips of the hand turn `meant` into `typed`, if that is likely.
/// Names that differ only in their numbers are a series.
fn slips(typed: &str, meant: &str) -> Option<usize> {
    let without_numbers = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    if without_numbers(typed) == without_numbers(meant) {
        return None;
    }
    let most = match meant.chars().count() {
        ..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    let slips = strsim::osa_distance(&typed.to_lowercase(), &meant.to_lowercase());
    (slips <= most).then_some(slips)
}
