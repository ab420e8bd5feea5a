//! The chat's own commands. Any other `/name` is the agent's, and `//name` always is.

use clap::Parser;
use downbeat_api::CollaborateRequest;
use downbeat_domain::{AgentOption, CollaborationKind, SessionId, SessionName, TurnView};

use super::outbox::Message;
use super::state::{Action, Chat, Job};
use crate::commands::GoalArgs;
use crate::terminal::{Table, clean, paint};

pub struct Command {
    pub name: &'static str,
    pub arguments: &'static str,
    pub about: &'static str,
}

const fn command(name: &'static str, arguments: &'static str, about: &'static str) -> Command {
    Command { name, arguments, about }
}

pub const COMMANDS: &[Command] = &[
    command("help", "", "List the keys and commands"),
    command("diff", "[TURN] [PATH…]", "Show what has changed"),
    command("undo", "[TURN] [-- PATH…]", "Take back a turn's changes"),
    command("redo", "", "Bring back what was undone"),
    command("rewind", "TURN", "Take files and conversation back"),
    command("land", "[--check COMMAND] [--fix]", "Commit the work onto its branch"),
    command("model", "ID", "Choose the model"),
    command("mode", "ID", "Choose the mode"),
    command("effort", "LEVEL", "Choose how hard the model thinks"),
    command("option", "ID=VALUE", "Set one of the agent's options"),
    command("approve", "POLICY", "Choose what is allowed unasked"),
    command("implement", "", "Carry out the plan of the last turn"),
    command("retry", "[--allow-restart]", "Send the last prompt again"),
    command("steer", "TEXT", "Tell the running turn something"),
    command("stop", "[--force]", "Stop the turn, the goal or the landing"),
    command("edit", "[NUMBER]", "Change a queued prompt"),
    command("drop", "[NUMBER]", "Remove a queued prompt"),
    command("resume", "", "Let paused prompts run"),
    command("goal", "[--until COMMAND | --resume]", "Show, set or resume a goal"),
    command("consult", "AGENT PROMPT", "Ask a child that may only read"),
    command("delegate", "AGENT PROMPT", "Give a child a task"),
    command("handoff", "AGENT [PROMPT]", "Carry on with another agent"),
    command("fork", "[NAME]", "Carry on in a copy"),
    command("children", "", "List the sessions below this one"),
    command("show", "[--full]", "Print the whole transcript"),
    command("open", "SESSION", "Go to another session"),
    command("new", "", "Begin a new session like this one"),
    command("agent", "NAME", "Choose the agent of a new session"),
    command("quit", "", "Leave, and stop nothing"),
];

pub const POLICIES: [&str; 4] = ["ask", "reads", "all", "none"];

const KEYS: [[&str; 2]; 12] = [
    ["Enter", "Send, or queue behind the running turn"],
    ["Ctrl-S", "Steer the running turn"],
    ["Shift-Enter, Ctrl-J", "Begin a new line; so does \\ and Enter"],
    ["Tab", "Complete a /command or an @file, or go to the question"],
    ["Shift-Tab", "Choose the next mode"],
    ["↑ ↓", "Recall earlier prompts"],
    ["Alt-↑", "Change the last queued prompt"],
    ["Ctrl-G", "Write in your own editor"],
    ["Esc", "Stop the turn"],
    ["Ctrl-C", "Clear the prompt, or stop the turn; again forces it"],
    ["Ctrl-D", "Leave, and stop nothing"],
    ["//name", "Send the agent its own /name"],
];

#[derive(Parser)]
#[command(name = "/goal", no_binary_name = true, disable_help_flag = true)]
struct Goal {
    #[command(flatten)]
    flags: GoalArgs,
}

/// What a command comes to, or what is wrong with it.
type Outcome = Result<Option<Action>, String>;

impl Chat {
    /// Sends `text` or carries it out. It is `shown` with its long pastes left out.
    pub fn run(&mut self, text: &str, shown: &str) -> Outcome {
        let (word, rest) = first_word(text);
        let name = word.strip_prefix('/').map(|name| if name == "exit" { "quit" } else { name });
        let Some(command) = COMMANDS.iter().find(|command| Some(command.name) == name) else {
            let is_escaped = COMMANDS.iter().any(|it| word.strip_prefix("//") == Some(it.name));
            let prompt =
                if is_escaped { text.trim_start().replacen('/', "", 1) } else { text.into() };
            return self.send(text, Message::prompt(prompt, shown));
        };
        // The menu then lists what may follow.
        if rest.is_empty() && command.arguments.starts_with(char::is_alphabetic) {
            self.composer.editor.set(&format!("{word} "));
            self.hint = Some(format!("{word} {}", command.arguments));
            return Ok(None);
        }
        match command.name {
            "help" => self.output.paragraph(&help()),
            "quit" => return Ok(Some(Action::Leave)),
            "new" => return Ok(Some(Action::Open(None))),
            "open" => return Ok(Some(Action::Open(Some(session_name(rest)?)))),
            "model" | "mode" | "effort" | "option" | "approve" | "agent" => {
                self.choose(command.name, rest)?;
            }
            "goal" if !rest.is_empty() && !rest.contains("--resume") => {
                let goal = Goal::try_parse_from(words(rest)?).map_err(|it| first_line(&it))?;
                self.outbox.next.goal = goal.flags.spec();
                self.hint = Some("the next prompt begins this goal".to_owned());
            }
            name => return self.run_in_session(name, rest, text),
        }
        Ok(None)
    }

    fn run_in_session(&mut self, name: &str, rest: &str, text: &str) -> Outcome {
        let session = self.session_id()?.to_string();
        let last_turn = self.session.as_ref().and_then(|session| session.last_turn.clone());
        let job = match name {
            "steer" => return self.send(text, Message::Steer(rest.to_owned())),
            "implement" => return self.send(text, Message::Implement(last_turn)),
            "retry" => {
                let turn = last_turn.ok_or("there has been no turn")?;
                let allow_restart = has_flag(rest, "--allow-restart")?;
                return self.send(text, Message::Retry { turn, allow_restart });
            }
            "consult" | "delegate" | "handoff" | "fork" => {
                return self.send(text, Message::Collaborate(collaboration(name, rest)?.into()));
            }
            "edit" => {
                let (prompt, new_text) = first_word(rest);
                if new_text.is_empty() {
                    return self.begin_edit(prompt).map(|()| None);
                }
                let turn = self.queued(prompt)?.id.clone();
                return self.send(text, Message::Edit(turn, new_text.to_owned()));
            }
            "drop" => Job::Drop(self.queued(rest)?.id.clone()),
            "stop" => Job::Stop { force: has_flag(rest, "--force")? },
            "children" => Job::Children,
            "resume" => Job::Command(vec!["queue".into(), "resume".into(), session]),
            name => {
                let mut words = words(rest)?;
                let is_turn = |word: &String| word == "last" || word.parse::<u32>().is_ok();
                let turn = words.first().is_some_and(is_turn).then(|| words.remove(0));
                if name == "diff" && !words.iter().any(|word| word.starts_with('-')) {
                    Job::Diff { turn, paths: words }
                } else {
                    let turn = turn.map(|turn| format!("--turn={turn}"));
                    Job::Command(
                        [name.into(), session].into_iter().chain(turn).chain(words).collect(),
                    )
                }
            }
        };
        self.output.command(text);
        Ok(Some(Action::Start(job)))
    }

    fn send(&mut self, typed: &str, message: Message) -> Outcome {
        self.outbox.push(typed.to_owned(), message);
        Ok(None)
    }

    fn session_id(&self) -> Result<&SessionId, String> {
        let session = self.transcript.as_ref().map(|transcript| &transcript.session);
        session.ok_or_else(|| "there is no session yet; the first prompt makes it".to_owned())
    }

    /// Sets something for the next prompt. It is checked now, since a wrong value fails the turn.
    fn choose(&mut self, what: &str, value: &str) -> Result<(), String> {
        let (offer, next) = (&self.options, &mut self.outbox.next);
        // Another model may have other modes and options.
        let is_known = what == "model" || next.model.is_none();
        let checked = |value: &str, choices: &[String]| match is_known
            && !choices.is_empty()
            && !choices.iter().any(|choice| choice == value)
        {
            true => Err(format!("choose one of: {}", choices.join(", "))),
            false => Ok(value.to_owned()),
        };
        match what {
            "model" => next.model = Some(checked(value, &offer.models)?),
            "mode" => next.mode = Some(checked(value, &offer.modes)?),
            "approve" => {
                let policies = || format!("choose one of: {}", POLICIES.join(", "));
                next.approve = Some(value.parse().map_err(|_| policies())?);
            }
            "agent" if self.transcript.is_some() => {
                return Err("a session keeps its agent; /handoff carries on with another".into());
            }
            "agent" => {
                (next.agent, next.agent_command) = (Some(value.to_owned()), None);
                (self.options, self.has_asked_agent) = Default::default();
            }
            _ => {
                let effort = (what == "effort").then_some((AgentOption::EFFORT, value));
                let (id, value) = effort.or(value.split_once('=')).ok_or("write it as ID=VALUE")?;
                let choices = match AgentOption::find(&offer.options, id) {
                    Some(option) => &option.choices[..],
                    None if is_known && offer.listed => {
                        return Err(format!("the agent has no {id}"));
                    }
                    None => &[],
                };
                next.options.insert(id.to_owned(), checked(value, choices)?);
            }
        }
        Ok(())
    }

    /// Puts the command into the editor that changes a queued prompt. It names that by its id,
    /// since its number may have become another's by the time that it is sent.
    pub fn begin_edit(&mut self, prompt: &str) -> Result<(), String> {
        let queued = self.queued(prompt)?;
        if queued.truncated {
            return Err("that prompt is too long to change here; drop it, and send it anew".into());
        }
        let command = format!("/edit {:.8} {}", queued.id.as_str(), queued.prompt);
        self.composer.editor.set(&command);
        Ok(())
    }

    /// The queued prompt with that number or id, or the last.
    fn queued(&self, which: &str) -> Result<&TurnView, String> {
        let is_meant = |turn: &&TurnView| {
            which.is_empty()
                || turn.number.is_some_and(|number| number.to_string() == which)
                || (which.len() >= 8 && turn.id.as_str().starts_with(which))
        };
        self.queue.iter().rev().find(is_meant).ok_or_else(|| "no such prompt waits".to_owned())
    }
}

fn collaboration(name: &str, rest: &str) -> Result<CollaborateRequest, String> {
    let kind: CollaborationKind = name.parse().map_err(|_| format!("there is no /{name}"))?;
    let mut request = CollaborateRequest::new(kind);
    let (first, prompt) = first_word(rest);
    match kind {
        CollaborationKind::Fork if first.is_empty() => {}
        CollaborationKind::Fork => request.name = Some(session_name(first)?),
        _ if kind.makes_a_child() && prompt.is_empty() => {
            return Err(format!("/{name} AGENT PROMPT"));
        }
        _ => request.agent = Some(first.to_owned()),
    }
    request.prompt = Some(prompt.to_owned()).filter(|prompt| !prompt.is_empty());
    Ok(request)
}

fn help() -> String {
    let keys = KEYS.map(|[key, about]| [paint::bold(key), about.to_owned()]);
    let commands = COMMANDS.iter().map(|Command { name, arguments, about }| {
        [format!("{} {}", paint::bold(format!("/{name}")), paint::dim(arguments)), (*about).into()]
    });
    format!("{}\n\n{}", Table::new([""; 2], commands), Table::new([""; 2], keys))
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}

/// Whether `rest` is `flag`, which is all that it may be.
fn has_flag(rest: &str, flag: &str) -> Result<bool, String> {
    match rest.is_empty() || rest == flag {
        true => Ok(rest == flag),
        false => Err(format!("only {flag} may follow")),
    }
}

fn words(text: &str) -> Result<Vec<String>, String> {
    shlex::split(text).ok_or_else(|| "a quote is never closed".to_owned())
}

fn session_name(text: &str) -> Result<SessionName, String> {
    SessionName::new(text).map_err(|error| error.message)
}

fn first_line(error: &clap::Error) -> String {
    let text = error.to_string();
    clean::line(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
}
