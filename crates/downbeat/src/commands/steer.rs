//! `steer`.

use anyhow::Result;
use downbeat_api::SteerRequest;
use downbeat_domain::{ClientRequestId, NodeStatus, SessionName, SteerDelivery};

use super::Context;
use crate::display;
use crate::exit::Exit;
use crate::input::PromptArgs;
use crate::terminal::{self, paint};

const EXAMPLES: &str = "\
Example:
  downbeat steer api 'Leave the migrations alone'

If the agent cannot take it now, or the turn has ended, it is the next prompt. Nothing is canceled.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    #[command(flatten)]
    text: PromptArgs,
    /// Make a repeat of this command send nothing, and print the same
    #[arg(long, value_name = "ID")]
    request_id: Option<ClientRequestId>,
}

pub async fn steer(context: &Context, args: Args) -> Result<Exit> {
    let mut request = SteerRequest::new(args.text.required()?);
    request.caller = context.caller();
    let key = args.request_id.unwrap_or_else(downbeat_api::new_request_id);
    let client = context.client().await?;
    let session = client.summary(args.session.as_str()).await?;
    if let (Some(node), Some(NodeStatus::Unreachable)) = (&session.node, session.node_status) {
        let waiting = format!("the node {node} is unreachable; the message waits until it is back");
        terminal::print_stderr(display::notice(&waiting));
    }
    let steered = client.steer(session.id.as_str(), &key, &request).await?;
    context.print(&steered, || {
        let turn = &steered.turn;
        match steered.delivery {
            SteerDelivery::Injected => format!("{} into turn {turn}", paint::green("injected")),
            SteerDelivery::Queued => {
                let why = match session.active_turn {
                    Some(_) if !session.can_steer => "this agent takes none during a turn",
                    _ => "no running turn could take it",
                };
                format!("{} as the next prompt, turn {turn}: {why}", paint::yellow("queued"))
            }
            _ => format!(
                "{}: the agent may or may not have got it in turn {turn}, and it is not sent again",
                paint::red("unknown")
            ),
        }
    })
}
