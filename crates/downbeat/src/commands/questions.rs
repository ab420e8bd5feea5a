//! `pending` and `answer`.

use std::collections::HashMap;

use anyhow::Result;
use downbeat_api::AnswerRequest;
use downbeat_domain::form::Values;
use downbeat_domain::{ClientRequestId, InteractionId, SessionName};

use super::Context;
use crate::display::question;
use crate::exit::{Exit, Refusal};
use crate::input;

#[derive(clap::Args)]
pub struct PendingArgs {
    /// Only this session and those below it
    session: Option<SessionName>,
}

pub async fn pending(context: &Context, args: PendingArgs) -> Result<Exit> {
    let client = context.client().await?;
    let open = client.pending(args.session.as_ref().map(SessionName::as_str)).await?;
    let mut names = HashMap::new();
    let mut blocks = Vec::new();
    for one in open.iter().filter(|_| !context.json) {
        if !names.contains_key(&one.session) {
            names.insert(&one.session, client.summary(one.session.as_str()).await?.name);
        }
        let asked = question::asked(names[&one.session].as_str(), &one.asked);
        blocks.push(format!("{asked}\n{}", question::how_to_answer(one)));
    }
    context.print_list(&open, "no open questions", || blocks.join("\n\n"))
}

const ANSWER_EXAMPLES: &str = "\
Examples:
  downbeat answer 5f1c09a2b7e44d30c6aa allow
  downbeat answer 5f1c09a2b7e44d30c6aa deny --message 'Use the staging database'
  downbeat answer 5f1c09a2b7e44d30c6aa --field color=Blue --field size=3
  downbeat answer 5f1c09a2b7e44d30c6aa --data '{\"color\": \"Blue\", \"size\": 3}'

`downbeat pending` lists the ids. Of two different answers the first wins, and the other exits
with 6. Give a secret on stdin, with `--data -`, to keep it out of the shell's history.";

#[derive(clap::Args)]
#[command(after_help = ANSWER_EXAMPLES)]
pub struct AnswerArgs {
    /// The question
    id: InteractionId,
    /// `allow`, `deny`, or the id of one of its options
    #[arg(required_unless_present_any = ["field", "data"])]
    choice: Option<String>,
    /// The value of one field of a form; repeat it for each field, and for each of several choices
    #[arg(long, value_name = "NAME=VALUE", num_args = 1.., conflicts_with = "data")]
    field: Vec<String>,
    /// The values of a form as a JSON object; `-` reads it from stdin
    #[arg(long, value_name = "JSON")]
    data: Option<String>,
    /// With a denial: what to do instead, which is sent as the next prompt
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Accepted as by other commands; a repeat of an answer changes nothing even without it
    #[arg(long = "request-id", value_name = "ID")]
    _request_id: Option<ClientRequestId>,
}

pub async fn answer(context: &Context, args: AnswerArgs) -> Result<Exit> {
    let client = context.client().await?;
    let mut request = AnswerRequest::choosing(args.choice.unwrap_or_default());
    request.data = match args.data {
        Some(json) => Some(values_in(json)?),
        None if args.field.is_empty() => None,
        None => {
            let Some(form) = client.interaction(&args.id).await?.asked.form() else {
                return Err(Refusal::invalid("this question is no form; give it a choice").into());
            };
            let typed: Option<Vec<_>> = args.field.iter().map(|it| it.split_once('=')).collect();
            let typed =
                typed.ok_or_else(|| Refusal::invalid("write each --field as NAME=VALUE"))?;
            Some(form.parse(typed)?)
        }
    };
    request.message = args.message;
    let answered = client.answer(&args.id, &request).await?;
    context.print(&answered, || {
        format!("{}: {}", question::decision(&answered), question::subject(&answered.asked))
    })
}

/// The object that `--data` gives. An error quotes none of it, since it may hold a secret.
fn values_in(argument: String) -> Result<Values> {
    let json = if argument == "-" { input::stdin_text()? } else { argument };
    match serde_json::from_str(&json) {
        Ok(serde_json::Value::Object(values)) => Ok(values),
        Ok(_) => Err(Refusal::invalid("--data must be a JSON object").into()),
        Err(error) => Err(Refusal::invalid(format!("--data is not JSON: {error}")).into()),
    }
}
