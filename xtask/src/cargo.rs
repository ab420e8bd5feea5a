//! Runs cargo on the workspace.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The folder of the workspace.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The folder that the workspace is built in.
pub fn build_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// `cargo` with the space-separated `arguments`, in the workspace's folder.
pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(arguments.split(' ')).current_dir(root());
    // These describe xtask itself. Build scripts watch them, so they would cause a rebuild.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// Fails, saying how to install it, unless cargo has the subcommand `name`.
pub fn require(name: &str) -> Result<()> {
    let mut probe = cargo(&format!("{name} --version"));
    let status = probe.stdout(Stdio::null()).stderr(Stdio::null()).status();
    ensure!(
        status.context("cannot run cargo")?.success(),
        "cargo-{name} is missing; install it with `cargo install --locked cargo-{name}`"
    );
    Ok(())
}

/// Runs `command` to its end, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [name].into_iter().chain(command.get_args());
    let shown = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let status = command.status().with_context(|| format!("cannot run `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_subcommand_is_named_with_its_install_command() {
        let error = require("no-such-chore").unwrap_err().to_string();
        assert!(error.contains("`cargo install --locked cargo-no-such-chore`"), "{error}");
    }
}
