//! What each known agent needs in order to work in a sandbox.
//!
//! An agent keeps its login, its conversations and its settings in one folder, and the settings name
//! commands that would run later outside. So it gets a private folder in place of that one, with
//! copies of the settings and links to the rest. Whatever else it writes there goes with the sandbox.

mod login;

use std::path::{Path, PathBuf};

use downbeat_domain::{Confinement, Failure, SandboxSpec};
use downbeat_ports::{Environment, McpServer};
use downbeat_sandbox::{Builder, Enforcer, Error, HostPattern, Protection, Sandbox};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use self::login::Login;
use crate::Profile;
use crate::call::LaunchPlan;
use crate::process::Program;

/// The sandbox of a launch, with the mechanism that was found for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SandboxPlan {
    spec: SandboxSpec,
    /// Why there is none, if the sandbox is optional.
    enforcer: Result<Enforcer, String>,
}

/// One agent's folder in the user's home.
struct State {
    /// The variable that moves it.
    variable: &'static str,
    /// Its name in the home.
    name: &'static str,
    settings: &'static [&'static str],
    conversations: &'static [&'static str],
    logins: &'static [&'static str],
}

const CLAUDE: State = State {
    variable: "CLAUDE_CONFIG_DIR",
    name: ".claude",
    settings: &[
        "CLAUDE.md",
        "agents",
        "commands",
        "hooks",
        "output-styles",
        "plugins",
        "rules",
        "settings.json",
        "skills",
    ],
    conversations: &["plans", "projects", "tasks", "todos"],
    logins: &[".credentials.json"],
};

const CODEX: State = State {
    variable: "CODEX_HOME",
    name: ".codex",
    settings: &["AGENTS.md", "AGENTS.override.md", "config.toml", "hooks.json", "prompts", "rules"],
    conversations: &["sessions"],
    logins: &["auth.json"],
};

const GEMINI: State = State {
    variable: "GEMINI_CLI_HOME",
    name: ".gemini",
    settings: &[
        ".env",
        "GEMINI.md",
        "agents",
        "commands",
        "extensions",
        "google_accounts.json",
        "installation_id",
        "policies",
        "projects.json",
        "settings.json",
        "skills",
        "trustedFolders.json",
    ],
    conversations: &["tmp"],
    logins: &["oauth_creds.json"],
};

const ANTHROPIC: &[&str] = &["api.anthropic.com", "console.anthropic.com", "platform.claude.com"];
const OPENAI: &[&str] = &["api.openai.com", "auth.openai.com", "chatgpt.com"];
const GOOGLE: &[&str] =
    &["cloudcode-pa.googleapis.com", "generativelanguage.googleapis.com", "oauth2.googleapis.com"];

impl SandboxPlan {
    /// Finds the mechanism for `spec`, in which `program` is to run. It blocks.
    pub fn new(
        spec: SandboxSpec,
        profile: Option<Profile>,
        program: &Program,
    ) -> Result<Self, Failure> {
        let profile = known_agent(profile, program);
        // Nobody asked for an optional sandbox, so it must not cost the agent its login.
        if let Some(profile) = profile.filter(|_| spec.is_optional)
            && let Some(why) = Login::of(profile, program).out_of_reach()
        {
            return Ok(Self { enforcer: Err(why), spec });
        }
        match Enforcer::choose(&spec.settings) {
            Err(error) if !spec.is_optional => Err(error.into()),
            found => Ok(Self { enforcer: found.map_err(|error| error.to_string()), spec }),
        }
    }

    /// Whether the agent is confined though nobody asked for that.
    pub fn is_unasked(&self) -> bool {
        self.spec.is_optional && self.enforcer.is_ok()
    }

    /// What to tell the host, once an agent has started by this plan.
    pub fn confirmation(&self) -> Confinement {
        match &self.enforcer {
            Ok(enforcer) => Confinement::enforced(&self.spec, enforcer.mechanism()),
            Err(why) => Confinement::unavailable(&self.spec, why),
        }
    }
}

/// The known agent that `program` is: the `named` one, or the one that its command starts.
pub fn known_agent(named: Option<Profile>, program: &Program) -> Option<Profile> {
    named.or_else(|| Profile::started_by(&program.command))
}

/// Makes the sandbox of `plan`, if it has one, and has its program start in there. It blocks.
pub fn confine(
    plan: &mut LaunchPlan,
    on_refusal: impl Fn(String) + Send + Sync + 'static,
) -> Result<Option<Sandbox>, Error> {
    let Some(SandboxPlan { spec, enforcer: Ok(enforcer) }) = &plan.sandbox else { return Ok(None) };
    let program = &plan.program;
    let mut builder = Builder::new(spec, enforcer.clone(), program.environment())?;
    builder.work_in_folder()?;
    builder.protect_project_settings(program.cwd.as_ref());
    builder.on_refusal(on_refusal);
    if let Some(profile) = known_agent(plan.profile, program) {
        give_state(profile, &mut builder, program)?;
        Login::of(profile, program).reveal_clouds(&mut builder);
        provider_hosts(profile, program.environment()).for_each(|host| builder.allow_host(host));
    }
    if program.command.first().is_some_and(|first| first == "npx") {
        builder.allow_host("registry.npmjs.org".parse()?);
    }
    let mut secret_files = Vec::new();
    if let Some(McpServer { socket: Some(socket), socket_secrets, .. }) =
        plan.mcp_servers.iter().find(|server| server.socket.is_some())
    {
        builder.forward(socket.into());
        for (name, secret) in socket_secrets.iter().flat_map(Environment::iter) {
            let file = builder.private_file(name, secret)?;
            secret_files.push((name.to_owned(), file.display().to_string()));
        }
    }

    let sandbox = builder.build()?;
    plan.program.confine(sandbox.environment().clone());
    if let Some(server) = plan.mcp_servers.iter_mut().find(|server| server.socket.is_some()) {
        let url = sandbox.gateway_url().map(|url| (McpServer::SOCKET_URL, url));
        let files = secret_files.iter().map(|(name, file)| (name.as_str(), file.as_str()));
        server.environment = server.environment.iter().chain(url).chain(files).collect();
    }
    Ok(Some(sandbox))
}

fn give_state(profile: Profile, builder: &mut Builder, program: &Program) -> Result<(), Error> {
    let home = builder.home().to_owned();
    let usual_or_moved =
        |state: &State| builder.path_in(state.variable).unwrap_or_else(|| home.join(state.name));
    match profile {
        Profile::Claude => {
            let original = usual_or_moved(&CLAUDE);
            let account = builder.path_in(CLAUDE.variable).unwrap_or(home).join(".claude.json");
            let private = builder.private_folder(CLAUDE.variable)?;
            builder.private_folder("CLAUDE_CODE_TMPDIR")?;
            builder.lend_settings(&account, &private.join(".claude.json"))?;
            // It has the copy, and would be restarted whenever another Claude replaced a hidden one.
            builder.read(&account);
            CLAUDE.mirror(builder, &original, &private)
        }
        Profile::Codex => {
            let original = usual_or_moved(&CODEX);
            let private = builder.private_folder(CODEX.variable)?;
            lend_codex_skills(builder, &original.join("skills"), &private.join("skills"))?;
            CODEX.mirror(builder, &original, &private)
        }
        Profile::Gemini => {
            // Its variable names the folder above.
            let original = builder.path_in(GEMINI.variable).unwrap_or(home).join(GEMINI.name);
            let private = builder.private_folder(GEMINI.variable)?.join(GEMINI.name);
            builder.make_and_write(&private)?;
            builder.protect(original.join("tmp/bin"), Protection::Watched);
            GEMINI.mirror(builder, &original, &private)
        }
        Profile::OpenCode => give_opencode_state(builder, &home, &program.cwd),
        Profile::Shell => Ok(()),
    }
}

impl State {
    fn mirror(&self, builder: &mut Builder, original: &Path, private: &Path) -> Result<(), Error> {
        // The settings may name scripts by their place in the original.
        builder.read(original);
        for name in self.settings {
            builder.lend_settings(&original.join(name), &private.join(name))?;
        }
        for name in self.conversations {
            builder.share_folder(&original.join(name), &private.join(name))?;
        }
        for name in self.logins {
            builder.share_login(&original.join(name), &private.join(name))?;
        }
        Ok(())
    }
}

/// Codex writes its own skills to `.system` beside the user's, so each of those is lent by itself.
fn lend_codex_skills(builder: &mut Builder, original: &Path, private: &Path) -> Result<(), Error> {
    let skills = std::fs::read_dir(original).into_iter().flatten().flatten();
    for skill in skills.filter(|skill| skill.file_name() != ".system") {
        builder.make_and_write(private)?;
        builder.lend_settings(&skill.path(), &private.join(skill.file_name()))?;
    }
    Ok(())
}

/// OpenCode keeps its settings apart from its data already.
fn give_opencode_state(builder: &mut Builder, home: &Path, cwd: &str) -> Result<(), Error> {
    if !builder.reaches_own_servers() {
        return Err(Error::new(
            "OpenCode calls a server of its own on loopback, which Landlock refuses under \
             `allow_hosts`; take that setting out, or install bubblewrap and let it use user namespaces",
        ));
    }
    let folder = |variable, usual| -> PathBuf {
        builder.path_in(variable).unwrap_or_else(|| home.join(usual)).join("opencode")
    };
    let (data, settings) =
        (folder("XDG_DATA_HOME", ".local/share"), folder("XDG_CONFIG_HOME", ".config"));
    builder.make_and_write(&data)?;
    builder.protect(data.join("bin"), Protection::Watched);
    builder.make_and_read(&settings)?;
    [settings, Path::new(cwd).join(".opencode")].iter().for_each(|it| add_opencode_ignores(it));
    builder.private_folder("XDG_STATE_HOME")?;
    for shared in [".claude/CLAUDE.md", ".claude/skills"] {
        builder.read(&home.join(shared));
    }
    Ok(())
}

/// OpenCode writes this file in each folder of settings that lacks it, and exits if it cannot.
fn add_opencode_ignores(folder: &Path) {
    const IGNORED: &[u8] = b"node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore";
    // An agent may have left a link there.
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let written = rustix::fs::open(folder, flags, Mode::empty()).and_then(|folder| {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = rustix::fs::openat(folder, ".gitignore", flags, Mode::from_raw_mode(0o644))?;
        rustix::io::write(file, IGNORED)
    });
    if let Err(error) = written {
        tracing::debug!(%error, "a folder of OpenCode's gets no .gitignore");
    }
}

/// The hosts of the agent's own provider, with the one that the caller's variables name for it.
fn provider_hosts(profile: Profile, given: &Environment) -> impl Iterator<Item = HostPattern> {
    let (hosts, variables): (Vec<&str>, &[&str]) = match profile {
        Profile::Claude => (ANTHROPIC.into(), &["ANTHROPIC_BASE_URL"]),
        Profile::Codex => (OPENAI.into(), &["OPENAI_BASE_URL"]),
        Profile::Gemini => (GOOGLE.into(), &["GOOGLE_GEMINI_BASE_URL"]),
        Profile::OpenCode => {
            ([ANTHROPIC, OPENAI, GOOGLE, &["models.dev", "opencode.ai"]].concat(), &[])
        }
        Profile::Shell => (Vec::new(), &[]),
    };
    let named = variables.iter().filter_map(|variable| HostPattern::of_url(given.get(variable)?));
    hosts.into_iter().filter_map(|host| host.parse().ok()).chain(named)
}
