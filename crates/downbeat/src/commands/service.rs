//! `daemon install` and `daemon uninstall`.

use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::daemon::Service;
use crate::exit::Exit;
use crate::terminal::{self, clean, paint};

#[derive(clap::Args)]
pub struct InstallArgs {
    /// Also serve TCP, as `serve --listen` does
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Print the service's file, and install nothing
    #[arg(long)]
    print: bool,
}

pub async fn install(context: &Context, args: InstallArgs) -> Result<Exit> {
    args.listen.as_deref().map(downbeat_server::parse_address).transpose()?;
    context.daemon().check_can_start()?;
    let service = Service::of(&context.home)?;
    let text = service.text(context.store.as_deref(), args.listen.as_deref())?;
    let file = service.file().display().to_string();
    if args.print {
        return context
            .print(&json!({ "path": file, "text": text }), || clean::text(text.trim_end()));
    }

    service.write(&text)?;
    let problem = warn_if_failed("it is not running yet", service.start().await);
    if let Some(variables) = service.environment_file() {
        let variables = clean::line(&variables.display().to_string());
        terminal::print_stderr(paint::dim(format!(
            "It has your PATH. Put the keys that agents need in {variables}\n\
             To start it at boot and not only at login: loginctl enable-linger"
        )));
    }
    let result = json!({
        "installed": true,
        "manager": Service::MANAGER,
        "path": file,
        "started": problem.is_none(),
        "problem": problem,
    });
    context.print(&result, || format!("installed {}", clean::line(&file)))
}

pub async fn uninstall(context: &Context) -> Result<Exit> {
    let service = Service::of(&context.home)?;
    let was_installed = service.is_installed()?;
    let mut problem = None;
    if was_installed {
        problem = warn_if_failed("it was not stopped", service.stop().await);
        service.remove()?;
    }
    let file = service.file().display().to_string();
    let result =
        json!({ "installed": false, "removed": was_installed, "path": file, "problem": problem });
    context.print(&result, || match was_installed {
        true => format!("removed {}", clean::line(&file)),
        false => "not installed".to_owned(),
    })
}

/// A manager that cannot be reached, as over some SSH logins, still reads the files at its start.
fn warn_if_failed(effect: &str, result: Result<()>) -> Option<String> {
    let problem = format!("{:#}", result.err()?);
    terminal::print_stderr(paint::yellow(clean::line(&format!("{effect}: {problem}"))));
    Some(problem)
}
