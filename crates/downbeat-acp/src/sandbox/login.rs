//! The logins that an agent keeps outside its own folder, as its variables and settings show them.
//!
//! Only the user's settings count. A project's must not be able to reveal a secret.

use std::path::PathBuf;

use downbeat_ports::Environment;
use downbeat_sandbox::Builder;
use serde_json::Value;

use super::{CLAUDE, CODEX, GEMINI};
use crate::Profile;
use crate::process::Program;

/// A cloud that serves models, and where its own tools keep the user's login.
struct Cloud {
    /// The variables that switch an agent over to it.
    switches: &'static [(Profile, &'static str)],
    /// What agents' settings call it.
    names: &'static [&'static str],
    /// Its folder in the home.
    folder: &'static str,
    /// The variables that move that, each with the path below its value.
    moved: &'static [(&'static str, &'static str)],
}

const CLOUDS: [Cloud; 3] = [
    Cloud {
        switches: &[(Profile::Claude, "CLAUDE_CODE_USE_BEDROCK")],
        names: &["amazon-bedrock"],
        folder: ".aws",
        moved: &[("AWS_SHARED_CREDENTIALS_FILE", "")],
    },
    Cloud {
        switches: &[
            (Profile::Claude, "CLAUDE_CODE_USE_VERTEX"),
            (Profile::Gemini, "GOOGLE_GENAI_USE_VERTEXAI"),
        ],
        names: &["google-vertex", "vertex-ai"],
        folder: ".config/gcloud",
        moved: &[("XDG_CONFIG_HOME", "gcloud")],
    },
    Cloud {
        switches: &[(Profile::Claude, "CLAUDE_CODE_USE_FOUNDRY")],
        names: &[],
        folder: ".azure",
        moved: &[],
    },
];

/// Claude Code's settings that name a command for its login. That may need anything.
const HELPERS: [&str; 4] =
    ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"];

/// How one agent is set to log in.
pub struct Login<'a> {
    profile: Profile,
    variables: &'a Environment,
    /// The text of the user's settings for it.
    settings: String,
}

impl<'a> Login<'a> {
    /// Reads the settings of `program`. It blocks.
    pub fn of(profile: Profile, program: &'a Program) -> Self {
        let variables = program.environment();
        let home = variables.get("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let folder = |variable: &str, usual: &str| {
            let moved = variables.get(variable).map(PathBuf::from).filter(|it| it.is_absolute());
            moved.or_else(|| home.as_ref().map(|home| home.join(usual)))
        };
        let (folder, files): (_, &[&str]) = match profile {
            Profile::Claude => (folder(CLAUDE.variable, CLAUDE.name), &["settings.json"]),
            Profile::Codex => (folder(CODEX.variable, CODEX.name), &["config.toml"]),
            Profile::Gemini => (folder(GEMINI.variable, ""), &[".gemini/settings.json"]),
            Profile::OpenCode => (
                folder("XDG_CONFIG_HOME", ".config"),
                &["opencode/opencode.json", "opencode/opencode.jsonc"],
            ),
            Profile::Shell => (None, &[]),
        };
        let read = |file: &&str| std::fs::read_to_string(folder.as_ref()?.join(file)).ok();
        Self { profile, variables, settings: files.iter().filter_map(read).collect() }
    }

    /// Lets the agent read the login of each cloud that serves its models.
    pub fn reveal_clouds(&self, builder: &mut Builder) {
        for cloud in CLOUDS.iter().filter(|cloud| self.uses(cloud)) {
            let moved = cloud.moved.iter();
            let moved = moved.filter_map(|(variable, name)| {
                builder.path_in(variable).map(|path| path.join(name).components().collect())
            });
            let paths: Vec<PathBuf> = moved.chain([builder.home().join(cloud.folder)]).collect();
            paths.iter().for_each(|path| builder.read(path));
        }
    }

    /// Why a sandbox could cost the agent its login, if that can be told.
    pub fn out_of_reach(&self) -> Option<String> {
        let uses_keyring = |line: &str| {
            line.trim_start().starts_with("cli_auth_credentials_store")
                && (line.contains("keyring") || line.contains("auto"))
        };
        let way = match self.profile {
            Profile::Claude => {
                let settings = self.json();
                HELPERS.into_iter().find(|&name| settings[name].is_string())
            }
            Profile::Codex => self.settings.lines().any(uses_keyring).then_some("the keyring"),
            _ => None,
        };
        way.map(|way| format!("it logs in through {way}, which a sandbox could cut off."))
    }

    fn uses(&self, cloud: &Cloud) -> bool {
        let is_on = |name: &str| {
            let set = match &self.json()["env"][name] {
                Value::Null => self.variables.get(name).unwrap_or_default().to_owned(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            !matches!(set.to_lowercase().as_str(), "" | "0" | "false")
        };
        cloud.switches.iter().any(|&(profile, name)| profile == self.profile && is_on(name))
            || (self.profile != Profile::Claude
                && cloud.names.iter().any(|name| self.settings.contains(name)))
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.settings).unwrap_or_default()
    }
}
