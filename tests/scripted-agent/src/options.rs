//! The flags.

use std::path::PathBuf;

/// An ACP agent for tests. Directives in a prompt, such as `[[say hello]]`, steer it.
#[derive(clap::Parser)]
pub struct Options {
    /// Append what it receives to this file, which is also its memory between processes
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Follow this for a prompt that has no directive
    #[arg(long, value_name = "SCRIPT", default_value = "[[say ok]]")]
    pub default: String,
    /// Follow this before answering `initialize`
    #[arg(long, value_name = "SCRIPT", default_value = "")]
    pub on_start: String,
    /// Follow this before opening or restoring a session
    #[arg(long, value_name = "SCRIPT", default_value = "")]
    pub on_session: String,
    /// The ways in which it takes up an earlier conversation
    #[arg(long, value_delimiter = ',', default_value = "load,resume,fork,list")]
    pub restore: Vec<Restore>,
    /// How it offers its modes and models
    #[arg(long, default_value = "methods")]
    pub settings: SettingsStyle,
    /// What it does with a message for a running turn
    #[arg(long, default_value = "take")]
    pub steering: Steering,
    /// Take nothing but text and links in a prompt
    #[arg(long)]
    pub text_only: bool,
    /// Take MCP servers over HTTP
    #[arg(long)]
    pub http_mcp: bool,
    /// Offer the login method `token`, which makes this file
    #[arg(long, value_name = "FILE")]
    pub login: Option<PathBuf>,
    /// Stay alive at the end of stdin
    #[arg(long)]
    pub ignore_eof: bool,
    /// The name that it gives for itself
    #[arg(long, default_value = "scripted-agent")]
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Restore {
    None,
    Load,
    Resume,
    Fork,
    List,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SettingsStyle {
    None,
    /// `session/set_mode` and `session/set_model`
    Methods,
    /// `session/set_config_option`
    Options,
    /// The same, with options that depend on the model
    Dependent,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Steering {
    /// It does not offer steering
    None,
    Take,
    /// It takes the message once the file `take-steering` exists
    Slow,
    /// It hands the message back, as if its turn had ended
    Refuse,
    /// It exits with no reply
    Exit,
}
