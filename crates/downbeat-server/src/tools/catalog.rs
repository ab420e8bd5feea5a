//! The tools as a model sees them. The comments on their arguments are part of that.

use std::time::Duration;

use downbeat_app::ChildTask;
use rmcp::model::{Tool, ToolAnnotations};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;

/// Some agents give up on a tool after a minute.
pub(super) const USUAL_WAIT: Duration = Duration::from_secs(50);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) const INSTRUCTIONS: &str = "Start other coding agents as your children, to do a task \
    (delegate) or to give an opinion (consult). A child does not see your conversation, so tell it \
    all that it needs. Your turn stays open until its children end, and a result that you have not \
    fetched by then comes with the user's next message.";

#[derive(Deserialize)]
#[serde(tag = "tool", content = "arguments", rename_all = "snake_case")]
pub(super) enum Request {
    ListAgents(Nothing),
    Delegate(Task),
    Consult(Task),
    Wait(Wait),
    Read(Read),
    Cancel(Cancel),
    Land(Land),
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars", extend("properties" = {}))]
pub(super) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    /// The whole task or question.
    pub prompt: String,
    /// A name from list_agents. By default the same agent as you.
    #[serde(default)]
    pub agent: String,
    /// A short name for the child.
    #[serde(default)]
    pub name: String,
    /// The id of a model, if not the agent's default.
    #[serde(default)]
    pub model: String,
    /// Return at once, and fetch the result later with wait.
    #[serde(default)]
    pub background: bool,
    /// Give the child its own git worktree and branch, made from the last commit.
    #[serde(default)]
    pub worktree: bool,
    /// How long to wait before this returns and the child works on. By default 50.
    #[serde(default)]
    pub timeout_seconds: f64,
}

impl Task {
    pub(super) fn time_limit(&self) -> Duration {
        if self.background { Duration::ZERO } else { time_limit(self.timeout_seconds) }
    }
}

impl From<Task> for ChildTask {
    fn from(arguments: Task) -> Self {
        let mut task = Self::default();
        task.prompt = arguments.prompt;
        task.agent = arguments.agent;
        task.name = arguments.name;
        task.model = arguments.model;
        task.worktree = arguments.worktree;
        task
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// The child's name. By default, every child whose result you do not have yet.
    #[serde(default)]
    pub child: String,
    /// How long to wait before this returns and the children work on. By default 50.
    #[serde(default)]
    pub timeout_seconds: f64,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    /// The child's name. Leave it out to list your children.
    #[serde(default)]
    pub child: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub(super) struct Cancel {
    /// The child's name.
    pub child: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
pub(super) struct Land {
    /// The child's name.
    pub child: String,
    /// The commit's message. By default the first line of the child's task.
    #[serde(default)]
    pub message: String,
    /// How long to wait before this returns and the landing goes on. By default 50.
    #[serde(default)]
    pub timeout_seconds: f64,
}

/// How long a call with `timeout_seconds` may wait.
pub(super) fn time_limit(timeout_seconds: f64) -> Duration {
    if timeout_seconds > 0.0 {
        Duration::from_secs_f64(timeout_seconds.min(LONGEST_WAIT.as_secs_f64()))
    } else {
        USUAL_WAIT
    }
}

pub(super) fn tools() -> Vec<Tool> {
    let (reads, acts) = (true, false);
    vec![
        tool::<Nothing>(
            "list_agents",
            reads,
            "List the agents that you can delegate to or consult.",
        ),
        tool::<Task>(
            "delegate",
            acts,
            "Have another agent do a task in your folder, with your permissions, and get its \
             result. Repeating a call joins the child that it started; to run a task again, give \
             a new name.",
        ),
        tool::<Task>(
            "consult",
            acts,
            "Ask another agent for a review or an opinion, and get its answer. It can read files, \
             and is denied edits and commands. Repeating a call joins the child that it started.",
        ),
        tool::<Wait>("wait", reads, "Wait for your children to end, and get their results."),
        tool::<Read>("read", reads, "See how far a child has got and what it has said, at once."),
        tool::<Cancel>("cancel", acts, "Stop a child, its commands and its own children."),
        tool::<Land>(
            "land",
            acts,
            "Commit the work of a finished child that has its own worktree onto your branch, and \
             bring your folder up to date. Nothing changes if it conflicts, or fails the \
             project's check.",
        ),
    ]
}

fn tool<T: JsonSchema + 'static>(
    name: &'static str,
    only_reads: bool,
    about: &'static str,
) -> Tool {
    Tool::new(name, about, serde_json::Map::new())
        .with_input_schema::<T>()
        .with_annotations(ToolAnnotations::new().read_only(only_reads))
}
