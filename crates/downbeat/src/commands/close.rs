//! `close`.

use anyhow::Result;
use downbeat_domain::SessionName;

use super::Context;
use super::several::for_each;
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
