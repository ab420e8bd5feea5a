//! `ls`.

use anyhow::Result;

use super::Context;
use crate::display::{sessions, units};
use crate::exit::Exit;
use crate::terminal::{self, paint};

pub async fn ls(context: &Context) -> Result<Exit> {
    let all = context.client().await?.sessions().await?;
    let none = "no sessions yet; try: downbeat run --agent shell 'echo hello'";
    context.print_list(&all, none, || sessions::tree(&all))?;
    let pending = all.iter().map(|session| session.pending).sum();
    if pending > 0 && !context.json {
        let questions = units::count(pending, "open question");
        terminal::tell(paint::dim(format!("{questions}; see `downbeat pending`")));
    }
    Ok(Exit::Done)
}
