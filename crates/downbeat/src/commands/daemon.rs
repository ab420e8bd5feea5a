//! `daemon` and `serve`.

use anyhow::Result;
use downbeat_api::DaemonInfo;
use serde_json::json;

use super::{Context, service};
use crate::daemon::{Mode, Service};
use crate::display::{join_with_dots, units};
use crate::exit::Exit;
use crate::terminal::{self, clean, paint};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say whether the daemon is running, without starting it
    Status,
    /// Stop the daemon; agents go on working, and the next command starts it again
    Stop {
        /// Cancel every turn and end every agent too
        #[arg(long)]
        all: bool,
    },
    /// Stop the daemon and start it again; agents go on working
    Restart,
    /// Run the daemon as a user service, so that work goes on after a reboot
    Install(service::InstallArgs),
    /// Stop that service and remove it; agents go on working
    Uninstall,
}

pub async fn control(context: &Context, command: Command) -> Result<Exit> {
    let daemon = context.daemon();
    match command {
        Command::Status => {}
        Command::Install(args) => return service::install(context, args).await,
        Command::Uninstall => return service::uninstall(context).await,
        Command::Restart => drop(daemon.restart().await?),
        Command::Stop { all } => {
            let stopped = daemon.stop(all).await?;
            if stopped
                && Service::of(&context.home).and_then(|it| it.is_installed()).unwrap_or(false)
            {
                let note = "its service will start it again; `downbeat daemon uninstall` ends that";
                terminal::print_stderr(paint::dim(note));
            }
            let said = match (stopped, all) {
                (true, _) => "stopped",
                (false, true) => "not running, and no agent is left",
                (false, false) => "not running",
            };
            return context.print(&json!({ "running": false, "stopped": stopped }), || said);
        }
    }
    match daemon.status().await? {
        Some(info) => context.print(&info, || running(&info)),
        None => context.print(&json!({ "running": false, "pid": null }), || "not running"),
    }
}

fn running(info: &DaemonInfo) -> String {
    let facts = [
        paint::green("running"),
        format!("pid {}", info.pid),
        format!("version {}", info.version),
        format!("up {}", units::age(info.started_at)),
        clean::line(&info.store),
    ];
    join_with_dots(facts.into_iter().chain(info.listening.iter().map(|at| format!("http://{at}"))))
}

const SERVE_EXAMPLES: &str = "\
Examples:
  downbeat serve
  downbeat serve --listen 127.0.0.1:7770

Other commands start the daemon when they need it, so this is for service managers and for TCP.";

#[derive(clap::Args)]
#[command(after_help = SERVE_EXAMPLES)]
pub struct ServeArgs {
    /// Also serve TCP, where each request needs the token; port 0 picks one
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Run under a service manager: take over from a running daemon, and restart in this process
    #[arg(long, conflicts_with = "detached")]
    service: bool,
    /// Log to the log file, as a daemon that another command started
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn serve(context: &Context, args: ServeArgs) -> Result<Exit> {
    let home = context.home.clone();
    let store = context.store.clone();
    let mode = match (args.detached, args.service) {
        (true, _) => Mode::Detached,
        (false, true) => Mode::Supervised { takes_over: true },
        // systemd sets this, so a unit that lacks `--service` keeps its daemon too.
        _ if std::env::var_os("INVOCATION_ID").is_some() => Mode::Supervised { takes_over: false },
        _ => Mode::Foreground,
    };
    crate::daemon::serve(home, store, args.listen, mode, |address| {
        let said = || format!("listening on http://{address}");
        if let Err(error) = context.print(&json!({ "address": address }), said) {
            tracing::warn!(%address, %error, "the address could not be printed");
        }
    })?;
    Ok(Exit::Done)
}
