//! Runs an agent's own way to log in, for a person at this process's terminal.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use downbeat_domain::{Failure, FailureCode};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::lines::Lines;
use crate::rpc::{self, ACP_VERSION, Incoming};
use crate::{Profile, ResolvedAgent, limits};

/// The ways to log in to one agent. The agent keeps the login itself, and Downbeat never sees it.
#[derive(Debug)]
pub struct Login {
    agent: ResolvedAgent,
    cwd: PathBuf,
    methods: Vec<LoginMethod>,
}

/// One way to log in.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LoginMethod {
    /// Its id.
    pub id: String,
    /// What the agent calls it.
    pub name: String,
    /// The program that does it on a terminal. With none, the agent does it when asked over ACP.
    pub command: Option<Vec<String>>,
    #[serde(skip)]
    variables: Vec<(String, String)>,
}

impl Login {
    /// Starts `agent` in `cwd`, asks how one logs in to it, and ends it again.
    ///
    /// # Errors
    ///
    /// `agent_start_failed` if it does not start, or does not answer.
    pub async fn of(agent: ResolvedAgent, cwd: &Path) -> Result<Self, Failure> {
        let mut login = Self { agent, cwd: cwd.to_owned(), methods: Vec::new() };
        if login.agent.command.is_empty() {
            return Ok(login);
        }
        let (connection, about) = login.connect().await?;
        connection.close().await;
        let named = about["agentInfo"]["name"].as_str().and_then(Profile::from_agent_name);
        let own = login.agent.profile.or(named).and_then(|profile| login.own_method(profile));
        let announced = about["authMethods"].as_array().into_iter().flatten();
        login.methods = own.into_iter().chain(announced.filter_map(|it| login.read(it))).collect();
        Ok(login)
    }

    /// The ways to log in, the usual one first. An agent that needs no login has none.
    pub fn methods(&self) -> &[LoginMethod] {
        &self.methods
    }

    /// Logs in by `method`, and returns when that is done. A repeat logs in again.
    ///
    /// The agent reads this process's stdin, and all that it prints goes to stderr.
    ///
    /// # Errors
    ///
    /// `auth_required` if the login fails, and `agent_start_failed` if the agent does not start.
    pub async fn run(&self, method: &LoginMethod) -> Result<(), Failure> {
        let failed = |why| FailureCode::AuthRequired.because(format!("the login failed: {why}"));
        let Some(words) = &method.command else {
            let (mut connection, _) = self.connect().await?;
            let reply = connection.call("authenticate", json!({ "methodId": method.id })).await;
            connection.close().await;
            return reply.map(drop).map_err(|error| failed(error.to_string()));
        };
        let mut command = self.command(words).map_err(not_started)?;
        command.envs(method.variables.iter().cloned()).stdout(io::stderr());
        match command.status().await.map_err(not_started)? {
            status if status.success() => Ok(()),
            status => Err(failed(format!("`{}` ended with {status}", words.join(" ")))),
        }
    }

    /// Starts the agent, and returns it with its reply to `initialize`.
    async fn connect(&self) -> Result<(Connection, Value), Failure> {
        let command = self.command(&self.agent.command);
        let mut connection = command.and_then(Connection::start).map_err(not_started)?;
        let params = json!({
            "protocolVersion": ACP_VERSION,
            "clientCapabilities": { "auth": { "terminal": true }, "_meta": { "terminal-auth": true } },
            "clientInfo": { "name": "downbeat", "version": env!("CARGO_PKG_VERSION") },
        });
        let about = timeout(limits::LOGIN_START, connection.call("initialize", params)).await;
        let about = about.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(not_started)?;
        Ok((connection, about))
    }

    fn command(&self, words: &[String]) -> io::Result<Command> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.cwd).kill_on_drop(true);
        command.env_clear().envs(self.agent.environment.iter());
        Ok(command)
    }

    fn own_method(&self, profile: Profile) -> Option<LoginMethod> {
        let words = self.agent.command.iter().map(String::as_str);
        let program = words.filter(|word| !matches!(*word, "--acp" | "--experimental-acp"));
        let command = program.chain(profile.login_arguments()?.iter().copied());
        Some(LoginMethod {
            id: "terminal".to_owned(),
            name: "Log in with the agent's own program".to_owned(),
            command: Some(command.map(str::to_owned).collect()),
            variables: Vec::new(),
        })
    }

    /// Reads one of `authMethods`. OpenCode names a whole command, and ACP only more arguments.
    fn read(&self, method: &Value) -> Option<LoginMethod> {
        let id = method["id"].as_str()?;
        let whole = &method["_meta"]["terminal-auth"];
        let (program, details) = match whole["command"].as_str() {
            _ if method["type"] == "terminal" => (Some(self.agent.command.clone()), method),
            program => (program.map(|program| vec![program.to_owned()]), whole),
        };
        let arguments = details["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let variables = details["env"].as_object().into_iter().flatten();
        Some(LoginMethod {
            id: id.to_owned(),
            name: method["name"].as_str().unwrap_or(id).to_owned(),
            command: program.map(|it| it.into_iter().chain(arguments.map(Into::into)).collect()),
            variables: variables
                .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
                .collect(),
        })
    }
}

fn not_started(error: io::Error) -> Failure {
    FailureCode::AgentStartFailed.because(format!("the agent could not be started: {error}"))
}

/// An agent that is asked one thing at a time.
struct Connection {
    agent: Child,
    stdin: ChildStdin,
    stdout: Lines<ChildStdout>,
    last_id: u64,
}

impl Connection {
    fn start(mut command: Command) -> io::Result<Self> {
        let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let pipes = agent.stdin.take().zip(agent.stdout.take());
        let (stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { agent, stdin, stdout: Lines::new(stdout, limits::LINE_BYTES), last_id: 0 })
    }

    async fn call(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.last_id += 1;
        self.stdin.write_all(&rpc::request(self.last_id, method, params)).await?;
        while let Some(line) = self.stdout.next().await? {
            let line = String::from_utf8_lossy(line);
            match Incoming::parse(&line) {
                Some(Incoming::Response { id, result }) if id == self.last_id => {
                    return result.map_err(|error| io::Error::other(error.to_string()));
                }
                Some(Incoming::Request { id, .. }) => {
                    let refusal = rpc::error(&id, rpc::METHOD_NOT_FOUND, "Method not found");
                    self.stdin.write_all(&refusal).await?;
                }
                Some(_) => {}
                // It may be the address to open.
                None => crate::complain(format_args!("{line}")),
            }
        }
        Err(io::Error::other(format!("it ended before it answered `{method}`")))
    }

    /// Gives the agent a moment to save its login, and then kills it.
    async fn close(mut self) {
        drop(self.stdin);
        if timeout(limits::EXIT_GRACE, self.agent.wait()).await.is_err() {
            tracing::debug!("the agent did not end with its stdin");
        }
    }
}
