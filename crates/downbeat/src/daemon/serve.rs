//! Wiring a daemon together, and running it until it stops.

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use downbeat_acp::AcpRuntime;
use downbeat_git::{GitSnapshots, GitWorkspaces, ShellCommands};
use downbeat_host::Host;
use downbeat_server::{Server, ServerOptions};
use tokio::net::UnixListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::files::{Files, remove_if_present};
use super::handover::Handover;
use super::high_water::HighWater;
use super::platform::{LiveSettings, LocalPlatform};
use super::storage::{Location, Storage};
use super::{Daemon, build, drafts, launch, log, os, restore, runtime, tools};
use crate::home::Home;
use crate::settings::Settings;

/// How long a command that deletes or replaces files gets to finish, before the daemon sees which.
const DELETION_WAIT: Duration = Duration::from_millis(250);

/// Who started a daemon.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// A person or a script, who can read its errors.
    Foreground,
    /// A client that needed one.
    Detached,
    /// A service manager. A restart keeps its process, which the manager watches.
    Supervised {
        /// Whether it stops a daemon that has the home, rather than fail.
        takes_over: bool,
    },
}

/// Runs the daemon until it is stopped.
///
/// Once it is ready, one in the foreground calls `announce` with its TCP address, if it has one.
pub fn serve(
    home: Home,
    store: Option<String>,
    listen: Option<String>,
    mode: Mode,
    announce: impl FnOnce(SocketAddr),
) -> Result<()> {
    let mut is_awaited = mode == Mode::Detached;
    let result = run(home, store.as_deref(), listen.as_deref(), mode, |bound| {
        if std::mem::take(&mut is_awaited) {
            launch::report(None);
        } else if let Some(bound) = bound {
            announce(bound);
        }
    });
    if is_awaited {
        launch::report(result.as_ref().err());
    }
    let Some(program) = result? else { return Ok(()) };
    let error = std::process::Command::new(&program).args(std::env::args_os().skip(1)).exec();
    Err(error).with_context(|| format!("cannot restart as {}", program.display()))
}

/// Returns the program that this process is to become, if it was restarted in place.
fn run(
    home: Home,
    store: Option<&str>,
    listen: Option<&str>,
    mode: Mode,
    on_ready: impl FnOnce(Option<SocketAddr>),
) -> Result<Option<PathBuf>> {
    let detached = mode == Mode::Detached;
    let is_service = mode == Mode::Supervised { takes_over: true };
    if detached {
        os::detach().context("cannot detach from the terminal")?;
    }
    // In the foreground a mistake in the settings is an error, since a person can correct it.
    let load = if detached || is_service { Settings::load_or_last_good } else { Settings::load };
    let settings = load(&home).map_err(downbeat_domain::Error::from)?;
    let location = Location::new(&home, store)?;
    location.check_fits_home(&home)?;
    home.prepare()?;
    let files = Files::new(home);
    let _lock = if is_service { take_over(&files)? } else { files.take_daemon_lock()? };
    // The bound address, so that a port which was picked at random stays the same too.
    let inherited = match Handover::read(&files) {
        Some(Handover::Answered { listen, in_place }) if detached || in_place => listen,
        _ => None,
    };
    Handover::clear(&files)?;
    let listen = inherited.as_deref().or(listen);
    let _log = log::start(files.home().log_file(), detached)?;
    os::raise_open_file_limit();
    let settings = LiveSettings::new(files.home().clone(), settings);
    let high_water = Arc::new(location.high_water(files.home())?);

    let runtime = runtime::build()?;
    let result = runtime.block_on(async {
        let daemon =
            Running::start(&files, settings, location, high_water, listen, detached || is_service)
                .await?;
        // Before its first request, so that what that needs stays mapped.
        downbeat_acp::release_program_pages();
        on_ready(daemon.bound);
        let own_address =
            listen.map(|given| daemon.bound.map_or(given.into(), |it| it.to_string()));
        daemon.until_stopped(&files, mode, own_address).await
    });
    result.inspect_err(|error| tracing::debug!("the daemon did not start: {error:#}"))
}

fn take_over(files: &Files) -> Result<std::fs::File> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(Daemon::new(files.home().clone(), None).take_over())
}

struct Running {
    host: Host,
    server: Server,
    storage: Storage,
    high_water: Arc<HighWater>,
    signals: [Signal; 3],
    bound: Option<SocketAddr>,
}

impl Running {
    async fn start(
        files: &Files,
        settings: LiveSettings,
        location: Location,
        high_water: Arc<HighWater>,
        listen: Option<&str>,
        may_lack_port: bool,
    ) -> Result<Self> {
        let home = files.home();
        let signals = [
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        ];
        let mut options = ServerOptions::new(home.dir().to_owned(), home.read_or_create_token()?);
        options.version = build::VERSION.into();
        options.built_at = build::built_at();
        options.store = location.label();
        let at_start = settings.last_good();
        let storage = location.open(home, &at_start).await?;

        let agents = Arc::new(AcpRuntime::with_keepers(files.keepers(), settings.clone()));
        let host = storage
            .host(agents.clone())
            .config(at_start.host_config_in(home))
            .tools(tools::for_sessions(home.clone(), options.token.clone(), settings.clone())?)
            .commands(Arc::new(ShellCommands::default()))
            .workspaces(Arc::new(GitWorkspaces::new(home.dir())))
            .snapshots(Arc::new(GitSnapshots::new(home.dir())))
            .discard_outbox();
        let host = restore::start_host(host, &storage, &agents, &high_water).await?;
        tokio::spawn(Arc::clone(&high_water).keep_up(storage.store()));
        tokio::spawn(drafts::erase_with_sessions(home.clone(), storage.store()));
        let platform = LocalPlatform { settings, storage: storage.clone(), host: host.clone() };
        let server = Server::start(host.clone(), Arc::new(platform), options).await;

        let mut bound = None;
        if let Some(address) = listen.or(at_start.listen()) {
            match server.listen(address).await {
                Ok(address) => bound = Some(address),
                // A port that is taken must not stop the daemon: its socket still works.
                Err(error) if may_lack_port => tracing::error!(%error, "the port stays closed"),
                Err(error) => return Err(error.into()),
            }
        }
        if let Err(error) = server.reopen_port().await {
            tracing::warn!(%error, "the page's port stays closed");
        }
        remove_if_present(files.tools_socket_file())?;
        let tools = UnixListener::bind(files.tools_socket()?);
        server.serve_tools(tools.context("cannot listen for agents' tools")?);
        remove_if_present(files.socket_file())?;
        let socket = UnixListener::bind(files.socket()?)
            .with_context(|| format!("cannot listen on {}", files.socket_file().display()))?;
        files.set_stopped(false)?;
        server.serve_unix(socket);
        let version = build::VERSION;
        let socket = files.socket_file();
        tracing::info!(version, pid = std::process::id(), socket = %socket.display(), "ready");
        Ok(Self { host, server, storage, high_water, signals, bound })
    }

    /// Returns the program that this process is to become, if it was restarted in place.
    async fn until_stopped(
        self,
        files: &Files,
        mode: Mode,
        listen: Option<String>,
    ) -> Result<Option<PathBuf>> {
        let Self { host, server, storage, high_water, signals, .. } = self;
        let [mut terminate, mut interrupt, mut hangup] = signals;
        let mut needed = vec![files.lock_file(), files.socket_file()];
        needed.extend(storage.files(files.home()));
        let mut lacks_a_file = false;
        let mut handover = None;
        let was_asked = tokio::select! {
            () = server.stop_requested() => {
                handover = Handover::read(files);
                true
            }
            _ = terminate.recv() => true,
            _ = interrupt.recv() => true,
            _ = hangup.recv() => false,
            why = host.fenced() => {
                server.shutdown().await;
                return Err(why.into());
            }
            () = os::until_removed(needed) => {
                lacks_a_file = true;
                false
            }
        };
        match lacks_a_file {
            false => tracing::info!(was_asked, "stopping; agents go on"),
            true => tracing::warn!(
                "stopping, since the home or a file in it was moved or deleted; \
                 agents go on, unless their own files were deleted"
            ),
        }
        if was_asked && let Err(error) = files.set_stopped(true) {
            tracing::warn!(%error, "clients will take this stop for a crash");
        }
        server.shutdown().await;
        host.shutdown().await;
        high_water.raise(storage.store().signals().head()).await;
        if lacks_a_file {
            tokio::time::sleep(DELETION_WAIT).await;
        }
        // With the lock gone, all of the home is going, or has moved.
        if files.lock_file().exists() {
            storage.rescue().await;
        }
        match handover {
            Some(Handover::Asked { pid, program }) if pid == std::process::id() => {
                let in_place = matches!(mode, Mode::Supervised { .. });
                Handover::Answered { listen, in_place }.write(files)?;
                Ok(in_place.then_some(program))
            }
            _ => Ok(None),
        }
    }
}
