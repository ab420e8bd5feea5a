//! `show`.

use std::collections::HashMap;

use anyhow::Result;
use downbeat_domain::{
    Interaction, InteractionStatus, MessageKind, MessageStatus, MessageView, Role, SessionName,
    SessionView, TurnPhase, TurnView,
};

use super::Context;
use super::transcript::{self, Item};
use crate::display::{self, FAILURE_LINES, indented, join_with_dots, question, sessions, units};
use crate::exit::Exit;
use crate::terminal::{self, clean, markdown, paint};

const EXAMPLES: &str = "\
Examples:
  downbeat show api
  downbeat show api --full | less
  downbeat show api --json | jq -r '.turns[-1].text'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    /// Also show the agent's thoughts, and all output of its tools
    #[arg(long)]
    full: bool,
}

pub async fn show(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let session = client.session(args.session.as_str()).await?;
    context.print(&session, || heading(&session))?;
    if context.json {
        return Ok(Exit::Done);
    }
    let turns = session.turns.iter().flatten();
    let mut unnamed: HashMap<_, _> = turns.map(|turn| (&turn.id, turn)).collect();
    transcript::walk(&client, &session, |item| {
        let turn = match &item {
            Item::Message(view, _) => &view.message.turn,
            Item::Turn(turn, _) => &turn.id,
        };
        let mut lines = Vec::from_iter(unnamed.remove(turn).map(turn_heading));
        match item {
            Item::Message(view, questions) => {
                lines.push(message(view, &session.agent, args.full));
                lines.extend(questions.iter().map(|one| asked(&session, one, " ".into())));
            }
            Item::Turn(turn, questions) => {
                let about = |one: &Interaction| format!("? {}:", question::subject(&one.asked));
                lines.extend(questions.iter().map(|one| asked(&session, one, about(one))));
                lines.extend((turn.phase == TurnPhase::Queued).then(|| prompt(&turn.prompt)));
                lines.push(display::turn_status(turn));
            }
        }
        lines.iter().filter(|line| !line.is_empty()).try_for_each(terminal::print)
    })
    .await?;
    if !session.children.is_empty() {
        let tree = client.tree(session.id.as_str()).await?;
        terminal::print(format!("\n{}", sessions::tree(&tree)))?;
    }
    Ok(Exit::Done)
}

fn heading(session: &SessionView) -> String {
    let labeled = |label: &str, value: Option<&str>| {
        value.map(|value| format!("{label} {}", clean::line(value))).unwrap_or_default()
    };
    let name = paint::bold(clean::line(session.name.as_str()));
    let agent = clean::line(&session.agent);
    let details = join_with_dots([
        labeled("id", Some(session.id.as_str())),
        labeled("child of", session.parent.as_ref().map(|parent| parent.as_str())),
        labeled("project", session.worktree.as_ref().map(|worktree| worktree.repository.as_str())),
        labeled("branch", session.worktree.as_ref().map(|worktree| worktree.branch.as_str())),
        labeled("mode", session.mode.as_deref()),
        labeled("model", session.model.as_deref()),
        join_with_dots(session.options.iter().map(|(id, it)| labeled(&clean::line(id), Some(it)))),
        labeled("approve", Some(session.approve.into())),
        sandbox(session),
        units::usage(&session.usage),
    ]);
    let first =
        join_with_dots([name, sessions::status(session), agent, display::folder(&session.cwd)]);
    let own = join_with_dots([
        labeled("agent's id", session.agent_session.as_deref()),
        labeled("continue there with:", session.resume_command.as_deref()),
    ]);
    let lines = [details, own].into_iter().filter(|line| !line.is_empty()).map(paint::dim);
    let goal = session.goal.as_ref().map(display::goal::line);
    [first].into_iter().chain(lines).chain(goal).collect::<Vec<_>>().join("\n")
}

fn sandbox(session: &SessionView) -> String {
    match (session.sandbox, session.sandbox_mechanism) {
        (level, _) if level.is_off() => String::new(),
        (level, Some(mechanism)) => format!("sandbox {level} ({mechanism})"),
        (level, None) => format!("sandbox {level}"),
    }
}

fn turn_heading(turn: &TurnView) -> String {
    let number = turn.number.map(|number| format!("turn {number}")).unwrap_or_default();
    format!("\n{}", paint::dim(join_with_dots([number, clean::line(turn.id.as_str())])))
}

fn prompt(text: &str) -> String {
    indented(&paint::cyan("> "), text)
}

fn message(view: &MessageView, agent: &str, full: bool) -> String {
    let MessageView { message, text, truncated, .. } = view;
    let mut lines = match (message.kind, &message.tool) {
        (MessageKind::Text, _) if message.role == Role::User => vec![prompt(text)],
        (MessageKind::Thought, _) if full => display::output(text, usize::MAX),
        (MessageKind::Thought, _) => return String::new(),
        (MessageKind::Notice, _) => vec![display::notice(text)],
        (MessageKind::Plan, _) => vec![display::plan(&message.plan), indented("  ", text)],
        (MessageKind::CollaborationResult, _) => vec![indented(&paint::cyan("│ "), text)],
        (_, Some(tool)) => {
            let output = match message.status {
                _ if full || tool.is_subagent_message() => display::output(text, usize::MAX),
                MessageStatus::Failed => display::output(text, FAILURE_LINES),
                _ => Vec::new(),
            };
            [vec![display::tool_line(tool, message.status, None)], output].concat()
        }
        (_, None) if message.role == Role::Assistant && markdown::is_drawn_for(agent) => {
            vec![markdown::painted(text)]
        }
        (_, None) => vec![indented("", text)],
    };
    lines.retain(|line| !line.is_empty());
    lines.extend(message.is_retracted().then(|| paint::dim("  (the agent took this back)")));
    lines.extend(message.late.then(|| paint::dim("  (late: it came after the turn had ended)")));
    lines.extend(truncated.then(|| paint::dim("  (cut for size: `downbeat watch` has the rest)")));
    lines.join("\n")
}

fn asked(session: &SessionView, one: &Interaction, about: String) -> String {
    if one.status != InteractionStatus::Pending {
        return format!("{about} {}", question::decision(one));
    }
    format!(
        "{}\n{}",
        question::asked(session.name.as_str(), &one.asked),
        question::how_to_answer(one)
    )
}
