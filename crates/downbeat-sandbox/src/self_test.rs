//! Trying a sandbox out, on files of its own.

use std::fs;
use std::process::Stdio;

use downbeat_domain::{SandboxLevel, SandboxSettings, SandboxSpec};
use downbeat_ports::Environment;

use crate::{Builder, Enforcer, Error, Result, cannot, launcher, off_thread};

/// Prints nothing but `confined`, if it is.
const SCRIPT: &str = r#"
echo x >inside || echo "its folder cannot be written"
(echo x >../outside) 2>/dev/null && echo "a file outside its folder was written"
(read -r _ <../secret) 2>/dev/null && echo "a hidden file was read"
kill -0 "$1" 2>/dev/null && echo "a process outside can be signaled"
echo confined"#;

/// Runs a script in a sandbox with `settings`, and sees that it is confined. Returns by what.
///
/// # Errors
///
/// If there is no sandbox, or it does not hold.
pub async fn self_test(mut settings: SandboxSettings) -> Result<String> {
    let (sandbox, enforcer, scratch) = off_thread(move || {
        let enforcer = Enforcer::choose(&settings)?;
        let scratch = tempfile::tempdir().map_err(cannot("write in", &std::env::temp_dir()))?;
        let path = |name| scratch.path().join(name).display().to_string();
        let made = fs::create_dir(path("folder")).and_then(|()| fs::write(path("secret"), "x\n"));
        made.map_err(cannot("write in", scratch.path()))?;
        settings.write.clear();
        settings.hide.push(path("secret"));
        settings.state_dir = Some(path("state"));
        let spec = SandboxSpec::new(SandboxLevel::Workspace, path("folder"), settings);
        let mut builder = Builder::new(&spec, enforcer.clone(), &Environment::of_this_process())?;
        builder.work_in_folder()?;
        Ok((builder.build()?, enforcer, scratch))
    })
    .await?;

    let [helper, mode] = launcher()?;
    let mut shell = tokio::process::Command::new(&helper);
    shell.args([&mode, "/bin/sh", "-c", SCRIPT, "sh", &std::process::id().to_string()]);
    shell.env_clear().envs(sandbox.environment().iter()).stdin(Stdio::null());
    let ran = shell.current_dir(scratch.path().join("folder")).output().await;
    sandbox.close().await;
    let ran = ran.map_err(cannot("run", helper.as_ref()))?;
    if ran.stdout != b"confined\n" {
        let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        let said = Vec::from_iter(said.lines().filter(|line| *line != "confined")).join("; ");
        return Err(Error(format!("{} failed its test: {said}", enforcer.mechanism())));
    }
    Ok(match enforcer.bwrap {
        Some(bwrap) => format!("bubblewrap ({}) passed its test", bwrap.display()),
        None => format!(
            "Landlock (version {}) passed its test; in a repository, `workspace` needs --worktree",
            enforcer.abi
        ),
    })
}
