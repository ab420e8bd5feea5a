//! `chat` and `top`.

use anyhow::Result;
use downbeat_domain::{QuestionPolicy, SessionName};

use super::run::TurnArgs;
use super::{Context, new_session};
use crate::chat::{self, Opening};
use crate::exit::Exit;
use crate::input;
use crate::terminal::{Hangup, Tui};

const EXAMPLES: &str = "\
Examples:
  downbeat chat -a claude
  downbeat chat api
  downbeat chat fix -a codex --worktree 'Fix the login test'
  downbeat chat --continue

Type /help in it for the keys and commands. Leaving, or losing the terminal, stops nothing.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("prompt", |it| it.help("A first prompt, which is sent at once")))]
#[command(mut_arg("session", |it| it.hide(true)))]
pub struct Args {
    /// The session, which the first prompt makes if it is new
    #[arg(value_name = "SESSION", conflicts_with_all = ["session", "continue_latest"])]
    target: Option<SessionName>,
    #[command(flatten)]
    turn: TurnArgs,
}

pub async fn chat(context: &Context, Args { target, turn }: Args) -> Result<Exit> {
    Tui::require(context.json, "downbeat run")?;
    let (mut name, key) = (target.or(turn.session.clone()), turn.key());
    let mut request = turn.into_request_with(context, |prompt, files| {
        Ok((prompt.optional()?.unwrap_or_default(), input::attachments(files)?))
    })?;
    request.questions = request.questions.or(Some(QuestionPolicy::Ask));
    let client = context.client().await?;
    if std::mem::take(&mut request.continue_latest) {
        let folder = request.cwd.as_deref().or(request.caller.cwd.as_deref());
        name = Some(client.continued(folder, &key).await?.name);
    } else if let Some(name) = &name {
        new_session::warn_of_slip(&client, name).await?;
    }
    let opening = Opening { name, request, key };
    exit(chat::converse(context, &client, &mut Tui::take()?, opening).await)
}

pub async fn top(context: &Context) -> Result<Exit> {
    Tui::require(context.json, "downbeat ls")?;
    let client = context.client().await?;
    exit(crate::top::watch(context, &client, &mut Tui::take()?).await)
}

fn exit(ended: Result<()>) -> Result<Exit> {
    match ended {
        Err(error) if error.is::<Hangup>() => Ok(Exit::Terminated),
        ended => ended.map(|()| Exit::Done),
    }
}
