//! The files that every sandbox knows about.

/// Credentials, and the folders with agents' logins. They are in the user's home.
pub(crate) const SECRETS: &[&str] = &[
    ".aws",
    ".azure",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude",
    ".claude.json",
    ".claude.json.backup",
    ".codex",
    ".config/containers/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/chromium",
    ".config/op",
    ".config/opencode",
    ".docker",
    ".gem/credentials",
    ".gemini",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/opencode",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
];

/// The same for those that a variable can move: its name, and the path below its value.
pub(crate) const MOVED_SECRETS: &[(&str, &str)] = &[
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("CLAUDE_CONFIG_DIR", ""),
    ("CODEX_HOME", ""),
    ("DOCKER_CONFIG", ""),
    ("GEMINI_CLI_HOME", ".gemini"),
    ("GNUPGHOME", ""),
    ("XDG_CONFIG_HOME", "gcloud"),
    ("XDG_CONFIG_HOME", "gh"),
    ("XDG_CONFIG_HOME", "git/credentials"),
    ("XDG_CONFIG_HOME", "opencode"),
    ("XDG_DATA_HOME", "keyrings"),
    ("XDG_DATA_HOME", "opencode"),
];

/// A project's settings, which name commands that Downbeat or an agent would run later.
pub(crate) const PROJECT_SETTINGS: &[&str] = &[
    ".claude",
    ".codex",
    ".downbeat.toml",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
];

/// What runs later from the user's home, for when the home itself can be written.
pub(crate) const HOME_SETTINGS: &[&str] = &[
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".cargo",
    ".config",
    ".gitconfig",
    ".local",
    ".profile",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "bin",
];

/// Each tool's variable for its cache, and its folder in the sandbox's own cache.
///
/// The user's caches stay read-only, because builds outside the sandbox run what is in them.
pub(crate) const CACHES: &[(&str, &str)] = &[
    ("CARGO_HOME", "cargo"),
    ("NPM_CONFIG_CACHE", "npm"),
    ("PIP_CACHE_DIR", "pip"),
    ("XDG_CACHE_HOME", "xdg"),
    ("npm_config_cache", "npm"),
];

/// Variables that hold Downbeat's secrets, or lead to what a sandbox cannot reach.
pub(crate) const DROPPED_VARIABLES: &[&str] =
    &["DBUS_SESSION_BUS_ADDRESS", "DOWNBEAT_STORE", "DOWNBEAT_TOKEN", "SSH_AUTH_SOCK"];
