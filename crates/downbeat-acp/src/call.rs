//! The runtime port as data, so that one ACP client serves it in-process and in a keeper.
//!
//! A new host sends these to an old keeper, so the JSON only ever grows.

use std::time::Duration;

use downbeat_domain::{AgentSettings, ConversationStart, Failure, RequestId, TurnRef};
use downbeat_ports::{
    AnswerCall, CancelCall, Environment, Launch, McpServer, PromptCall, SecretsCall, SteerCall,
    Stop,
};
use serde::{Deserialize, Serialize};

use crate::process::Program;
use crate::sandbox::SandboxPlan;
use crate::{AgentCatalog, Profile, catalog};

/// One call to one runtime. Its reply is the JSON of what the port's method returns.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// An agent that could not be found is passed on too: a repeat must get the first result.
    Start(Result<Box<LaunchPlan>, Failure>),
    Environment,
    Configure(AgentSettings),
    Prompt(PromptCall),
    HasPrompt(TurnRef),
    Answer(AnswerCall),
    AnswerStatus(TurnRef, RequestId),
    Cancel(CancelCall),
    Stop(Stop),
    Acknowledge(u64),
    HoldSecrets(SecretsCall),
    Steer(SteerCall),
    /// Has the reports made again that a turn would wait for for ever, since some were lost.
    Restate,
}

/// A launch whose agent has been resolved to a program.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LaunchPlan {
    /// What to call the agent in an error.
    pub name: String,
    pub program: Program,
    pub profile: Option<Profile>,
    pub context: ConversationStart,
    #[serde(default)]
    pub context_cost: Option<f64>,
    #[serde(default)]
    pub has_unknown_cost: bool,
    /// What it is asked in place of opening a session. No keeper is needed for that.
    #[serde(skip)]
    pub inquiry: Option<Inquiry>,
    pub caller_environment: Option<Environment>,
    pub mcp_servers: Vec<McpServer>,
    pub timeout: Duration,
    /// A keeper that does not know this field confirms no sandbox, and the host refuses its agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxPlan>,
}

/// Something to ask an agent that is started only for that.
#[derive(Debug, Clone)]
pub enum Inquiry {
    /// Its conversations of one folder.
    List,
    /// The history of the conversation with this id.
    Read(String),
}

impl LaunchPlan {
    /// Looks up the agent of `launch`. This reads the file system.
    pub fn new(catalog: &dyn AgentCatalog, launch: Launch) -> Result<Box<Self>, Failure> {
        let base = launch.environment.clone().unwrap_or_else(Environment::of_this_process);
        let agent = catalog::resolve(catalog, &launch.agent, launch.cwd.as_ref(), &base)?;
        let program = Program::new(agent.command, launch.cwd, agent.environment);
        let sandbox = launch.sandbox.map(|spec| SandboxPlan::new(spec, agent.profile, &program));
        Ok(Box::new(Self {
            name: launch.agent.name,
            program,
            profile: agent.profile,
            context: launch.context,
            context_cost: launch.context_cost,
            has_unknown_cost: launch.has_unknown_cost,
            inquiry: None,
            caller_environment: launch.environment,
            mcp_servers: launch.mcp_servers,
            timeout: launch.timeout,
            sandbox: sandbox.transpose()?,
        }))
    }
}
