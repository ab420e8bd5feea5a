//! `export`.

use anyhow::Result;
use downbeat_domain::{
    Interaction, MessageKind, MessageView, PlanEntryStatus, Role, SessionName, SessionView,
    TurnPhase, TurnView,
};
use serde::Serialize;

use super::Context;
use super::transcript::{self, Item};
use crate::display::{self, question};
use crate::exit::Exit;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  downbeat export api > api.md
  downbeat export api --json > api.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    /// The format [default: markdown]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Serialize)]
struct Export<'a> {
    #[serde(flatten)]
    session: &'a SessionView,
    messages: Vec<MessageView>,
    interactions: Vec<Interaction>,
}

pub async fn export(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let session = &client.session(args.session.as_str()).await?;
    if context.json || args.format == Some(Format::Json) {
        let mut export = Export { session, messages: Vec::new(), interactions: Vec::new() };
        transcript::walk(&client, session, |item| {
            if let Item::Message(message, _) = &item {
                export.messages.push((*message).clone());
            }
            let (Item::Message(_, questions) | Item::Turn(_, questions)) = item;
            export.interactions.extend(questions);
            Ok(())
        })
        .await?;
        return terminal::print_json(&export).map(|()| Exit::Done);
    }

    let SessionView { name, agent, cwd, created_at, .. } = session;
    terminal::print_verbatim(&format!("# {name}\n\n{agent} in {cwd}, started {created_at}\n"))?;
    transcript::walk(&client, session, |item| {
        let blocks: Vec<_> = match item {
            Item::Message(view, questions) => {
                [message(view)].into_iter().chain(questions.iter().map(decision)).collect()
            }
            Item::Turn(turn, questions) => {
                questions.iter().map(decision).chain([ending(turn)]).collect()
            }
        };
        blocks
            .iter()
            .try_for_each(|block| terminal::print_verbatim(&format!("\n{}\n", block.trim_end())))
    })
    .await?;
    Ok(Exit::Done)
}

fn message(MessageView { message, text, truncated, .. }: &MessageView) -> String {
    let block = match (message.kind, &message.tool) {
        (MessageKind::Text, _) if message.role == Role::User => prompt(text) + "\n\n## Answer",
        (MessageKind::Thought, _) => {
            format!("<details><summary>Thought</summary>\n\n{}\n\n</details>", text.trim())
        }
        (MessageKind::Notice, _) => format!("**Notice:** {text}"),
        (MessageKind::Plan, _) => {
            message.plan.iter().fold("**Plan**\n\n".to_owned(), |plan, step| {
                let mark = if step.status == PlanEntryStatus::Completed { 'x' } else { ' ' };
                format!("{plan}- [{mark}] {}\n", step.text)
            }) + text
        }
        (_, Some(tool)) => {
            let shell = if tool.command.is_some() { "$ " } else { "" };
            let call = fenced("", &format!("{shell}{}\n{text}", tool.label()));
            let diffs = tool.diffs.iter().map(|diff| fenced("diff", &question::unified(diff)));
            let heading = format!("**Tool call**, {}", message.status);
            [heading, call].into_iter().chain(diffs).collect::<Vec<_>>().join("\n\n")
        }
        (_, None) => closed(text),
    };
    let late = if message.late { "\n\n*Late: it came after the turn had ended.*" } else { "" };
    let cut = if *truncated { "\n\n*Cut for size.*" } else { "" };
    format!("{}{late}{cut}", block.trim_end())
}

fn prompt(text: &str) -> String {
    text.trim_end().lines().fold("## Prompt\n".to_owned(), |quote, line| quote + "\n> " + line)
}

fn decision(one: &Interaction) -> String {
    plain(&format!("**Asked:** {}: {}", question::subject(&one.asked), question::decision(one)))
}

fn ending(turn: &TurnView) -> String {
    let standing = plain(&display::turn_status(turn));
    match turn.phase {
        TurnPhase::Queued => format!("{}\n\n{standing}", prompt(&turn.prompt)),
        _ => standing,
    }
}

fn plain(painted: &str) -> String {
    console::strip_ansi_codes(painted).into_owned()
}

/// Markdown with its last code fence closed, so that one which was cut off swallows nothing.
fn closed(markdown: &str) -> String {
    let mut open = None;
    for line in markdown.lines().map(str::trim) {
        let Some(mark @ ('`' | '~')) = line.chars().next() else { continue };
        let rest = line.trim_start_matches(mark);
        let fence = &line[..line.len() - rest.len()];
        open = match open {
            None if fence.len() >= 3 && !rest.contains(mark) => Some(fence),
            Some(opening) if fence.starts_with(opening) && rest.is_empty() => None,
            unchanged => unchanged,
        };
    }
    format!("{}\n{}", markdown.trim_end(), open.unwrap_or_default())
}

/// `text` in a fence that nothing in it can close.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_fence_that_was_left_open_is_closed() {
        assert_eq!(super::closed("````md\n```\ncut"), "````md\n```\ncut\n````");
        assert_eq!(super::closed("```\na\n```\n```b```"), "```\na\n```\n```b```\n");
    }

    #[test]
    fn a_fence_is_longer_than_any_inside_it() {
        assert_eq!(super::fenced("", "a\n```\nb\n"), "````\na\n```\nb\n````");
    }
}
