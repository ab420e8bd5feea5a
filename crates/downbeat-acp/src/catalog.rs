//! From an agent's name to the command that starts it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use downbeat_domain::{Agent, Failure, FailureCode};
use downbeat_ports::Environment;

use crate::Profile;

/// The agents that a user has defined. It is asked at every start, and may block.
///
/// Any `Fn(&str) -> Option<AgentDefinition>` is a catalog. Built-in agents need no entry.
///
/// A method that is added later comes with a default.
pub trait AgentCatalog: Send + Sync + 'static {
    /// The agent called `name`.
    fn agent(&self, name: &str) -> Option<AgentDefinition>;

    /// The names that it knows, to suggest when another is asked for.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

impl<F: Fn(&str) -> Option<AgentDefinition> + Send + Sync + 'static> AgentCatalog for F {
    fn agent(&self, name: &str) -> Option<AgentDefinition> {
        self(name)
    }
}

/// The catalog that adds nothing to the built-in agents, which are [`Profile::ALL`].
#[derive(Debug, Clone, Copy, Default)]
pub struct BuiltInAgents;

impl AgentCatalog for BuiltInAgents {
    fn agent(&self, _: &str) -> Option<AgentDefinition> {
        None
    }
}

/// How to start one agent.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct AgentDefinition {
    /// The program and its arguments. With none, the profile's command is used.
    pub command: Vec<String>,
    /// Variables that go on top of the caller's.
    pub environment: Environment,
    /// The agent to treat it as. With none, that is the built-in of the same name, or else the
    /// one that the program says it is.
    pub profile: Option<Profile>,
}

impl AgentDefinition {
    /// The agent that `command` starts.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// An agent whose program was found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ResolvedAgent {
    /// The program and its arguments. It is empty for `shell`, which is part of this program.
    pub command: Vec<String>,
    /// Its profile, if that is known before it starts.
    pub profile: Option<Profile>,
    /// Whether it is not installed, so that `npx` downloads it at its first start.
    pub through_npx: bool,
    /// The whole environment that it gets.
    pub environment: Environment,
}

/// Finds the program of `agent`, as a start in `cwd` with the caller's `environment` would.
///
/// It starts nothing, and reads the file system. The error's code is `agent_not_found`, and its
/// message lists the known names or gives the install command.
pub fn resolve(
    catalog: &dyn AgentCatalog,
    agent: &Agent,
    cwd: &Path,
    environment: &Environment,
) -> Result<ResolvedAgent, Failure> {
    let AgentDefinition { command, environment: own, profile } = definition(catalog, agent)?;
    let defaults = Profile::default_environment(profile).iter().copied();
    let environment: Environment = defaults.chain(environment.iter()).chain(own.iter()).collect();
    let found = |command, through_npx| {
        Ok(ResolvedAgent { command, profile, through_npx, environment: environment.clone() })
    };
    let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    let command: Vec<String> = match profile {
        Some(profile) if command.is_empty() => owned(profile.command()),
        _ => command.into_iter().map(|word| expand_home(word, &environment)).collect(),
    };
    let program = match command.first() {
        Some(program) if !is_installed(program, cwd, &environment) => program,
        None if profile.is_none() => {
            return Err(not_found(format!(
                "the agent {:?} has no command; give it one",
                agent.name
            )));
        }
        _ => return found(command, false),
    };
    let built_in = profile.filter(|profile| profile.command() == command);
    if let Some(package) = built_in.and_then(Profile::npx_package)
        && is_installed("npx", cwd, &environment)
    {
        return found(owned(&["npx", "-y", package]), true);
    }
    let problem =
        if program.contains('/') { "is not an executable file" } else { "is not on PATH" };
    Err(not_found(match built_in.and_then(Profile::install_hint) {
        Some(hint) => format!("`{program}` {problem}; install it with `{hint}`"),
        None => format!("`{program}` {problem}; install it, or correct the agent's command"),
    }))
}

/// The profile of `agent`, if that is known before it starts.
pub fn profile_of(catalog: &dyn AgentCatalog, agent: &Agent) -> Option<Profile> {
    definition(catalog, agent).ok()?.profile
}

fn definition(catalog: &dyn AgentCatalog, agent: &Agent) -> Result<AgentDefinition, Failure> {
    if !agent.command.is_empty() {
        return Ok(AgentDefinition::new(&agent.command));
    }
    match (catalog.agent(&agent.name), agent.name.parse::<Profile>().ok()) {
        (None, None) => {
            let mut names = catalog.names();
            names.extend(Profile::ALL.iter().map(Profile::to_string));
            names.sort();
            names.dedup();
            let (name, names) = (&agent.name, names.join(", "));
            Err(not_found(format!("there is no agent called {name:?}; choose one of: {names}")))
        }
        (defined, built_in) => {
            let defined = defined.unwrap_or_default();
            Ok(AgentDefinition { profile: defined.profile.or(built_in), ..defined })
        }
    }
}

fn not_found(message: String) -> Failure {
    FailureCode::AgentNotFound.because(message)
}

/// No shell runs the command, so nothing else would expand `~/`.
fn expand_home(word: String, environment: &Environment) -> String {
    match (word.strip_prefix("~/"), environment.get("HOME")) {
        (Some(rest), Some(home)) => format!("{home}/{rest}"),
        _ => word,
    }
}

fn is_installed(program: &str, cwd: &Path, environment: &Environment) -> bool {
    let runs = |path: &Path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return runs(&cwd.join(program));
    }
    let path = environment.get("PATH").unwrap_or("/bin:/usr/bin");
    path.split(':').any(|folder| runs(&cwd.join(folder).join(program)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Resolves `name` on a machine that has only `programs`.
    fn with(
        programs: &[&str],
        catalog: impl AgentCatalog,
        name: &str,
    ) -> Result<ResolvedAgent, Failure> {
        let bin = tempfile::tempdir().unwrap();
        for program in programs {
            std::os::unix::fs::symlink("/bin/sh", bin.path().join(program)).unwrap();
        }
        let environment = [("PATH", bin.path().to_str().unwrap()), ("A", "caller")];
        resolve(&catalog, &Agent::named(name), Path::new("/"), &environment.into_iter().collect())
    }

    #[test]
    fn a_program_on_path_is_preferred_to_npx() {
        let installed = with(&["npx", "codex-acp"], BuiltInAgents, "codex").unwrap();
        assert_eq!((installed.command, installed.through_npx), (vec!["codex-acp".into()], false));
        let fetched = with(&["npx"], BuiltInAgents, "codex").unwrap();
        assert_eq!(fetched.command, ["npx", "-y", "@agentclientprotocol/codex-acp"]);
        assert!(fetched.through_npx);
    }

    #[test]
    fn a_missing_agent_gets_its_install_command_and_an_unknown_one_the_names() {
        let missing = with(&["npx"], BuiltInAgents, "gemini").unwrap_err();
        assert_eq!(missing.code, FailureCode::AgentNotFound);
        assert!(missing.message.contains("npm install -g @google/gemini-cli"), "{missing}");
        let unknown = with(&[], BuiltInAgents, "cladue").unwrap_err();
        assert!(unknown.message.ends_with("claude, codex, gemini, opencode, shell"), "{unknown}");
    }

    #[test]
    fn an_entry_with_a_built_in_name_keeps_the_profile_and_its_variables_win() {
        let catalog = |_: &str| {
            let environment = [("A", "entry")].into_iter().collect();
            Some(AgentDefinition { environment, ..AgentDefinition::new(["mine"]) })
        };
        let agent = with(&["mine"], catalog, "claude").unwrap();
        assert_eq!((agent.command, agent.profile), (vec!["mine".into()], Some(Profile::Claude)));
        assert_eq!(agent.environment.get("A"), Some("entry"));
        assert!(with(&["npx"], catalog, "claude").is_err(), "npx stands in only for the built-in");
    }
}
