//! Collecting what a program may do, and turning that into a sandbox.

mod checkout;
mod private;

pub use checkout::protected_in;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use downbeat_domain::SandboxSpec;
use downbeat_ports::Environment;
use tokio::task::JoinSet;

use crate::enforcer::abi;
use crate::gateway::Gateway;
use crate::helper::{INNER_PREFIX, PLAN_VARIABLE, Plan};
use crate::paths::{Access, Paths, real};
use crate::sandbox::{Anchor, Files};
use crate::scratch::Scratch;
use crate::watch::Watched;
use crate::{Enforcer, Error, HostPattern, Result, Sandbox, cannot, defaults};

/// The gateway's port in a network namespace of the sandbox's own, where every port is free.
const PRIVATE_PORT: u16 = 31_280;

/// How a path is kept from being written, inside a folder that can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protection {
    /// By the system, or the sandbox is refused. If it is absent, it is watched.
    Required,
    /// By the system where that can be done. Otherwise a change is [taken back](Sandbox::restore).
    Watched,
    /// By the system where that can be done, and otherwise not at all.
    IfPossible,
}

/// A sandbox in the making. At first all but secrets can be read, and only a temporary folder, a
/// cache and the paths in the settings can be written.
///
/// Every method blocks.
pub struct Builder {
    spec: SandboxSpec,
    enforcer: Enforcer,
    /// The caller's variables, which say where the user's files are.
    given: Environment,
    variables: BTreeMap<String, String>,
    home: PathBuf,
    scratch: Scratch,
    paths: Paths,
    /// What stays hidden, even if it is named as a path to write or to read.
    private: Vec<PathBuf>,
    protected: Vec<(PathBuf, Protection)>,
    logins: Vec<(PathBuf, PathBuf)>,
    seeds: Vec<(PathBuf, PathBuf)>,
    packed_refs_lock: Option<PathBuf>,
    gateway: Gateway,
}

impl Builder {
    /// Begins the sandbox `spec`, for a program whose caller has `environment`.
    ///
    /// # Errors
    ///
    /// If its temporary folder cannot be made, or a host in the settings is not valid.
    pub fn new(spec: &SandboxSpec, enforcer: Enforcer, environment: &Environment) -> Result<Self> {
        let own_home = std::env::home_dir();
        let home = environment.get("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        let home = home.or(own_home.clone()).ok_or_else(|| Error("set HOME".into()))?;
        let settings = &spec.settings;
        let state = settings.state_dir.as_deref().unwrap_or("~/.local/state/downbeat-sandbox");
        let state = real(&expand(state, &home, spec));
        let scratch = Scratch::new_in(&state.join("run")).map_err(cannot("write in", &state))?;
        let hosts = settings.allow_hosts.iter().flatten().map(|host| host.parse());
        let kept = environment.iter().filter(|it| !defaults::DROPPED_VARIABLES.contains(&it.0));
        let private = settings.private.iter().chain(&settings.hide);
        let private = private.map(|path| real(&expand(path, &home, spec))).chain([state.clone()]);
        let mut this = Self {
            spec: spec.clone(),
            enforcer,
            given: environment.clone(),
            variables: kept.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            private: private.collect(),
            home,
            scratch,
            paths: Paths::default(),
            protected: Vec::new(),
            logins: Vec::new(),
            seeds: Vec::new(),
            packed_refs_lock: None,
            gateway: Gateway { hosts: hosts.collect::<Result<_>>()?, ..Gateway::default() },
        };

        let homes = [this.home.clone()].into_iter().chain(own_home);
        let secrets = homes.flat_map(|home| defaults::SECRETS.iter().map(move |it| home.join(it)));
        let moved = defaults::MOVED_SECRETS.iter();
        let moved = moved.filter_map(|(variable, name)| Some(this.path_in(variable)?.join(name)));
        for path in Vec::from_iter(secrets.chain(moved).chain(this.private.clone())) {
            this.paths.set(real(&path), Access::Hidden);
        }
        for path in &settings.write {
            this.write(&expand(path, &this.home, spec));
        }
        for path in &settings.read {
            this.read(&expand(path, &this.home, spec));
        }
        this.add_own_folders(&state)?;
        Ok(this)
    }

    /// The user's home.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The absolute path in the caller's `variable`, if there is one.
    pub fn path_in(&self, variable: &str) -> Option<PathBuf> {
        self.given.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// Sets a variable for the program.
    pub fn set_variable(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.to_owned(), value.to_string());
    }

    /// Whether the program cannot read the real path `path`.
    pub fn hides(&self, path: &Path) -> bool {
        self.paths.access(path) == Access::Hidden
    }

    /// Whether the program can call a server of its own on loopback.
    pub fn reaches_own_servers(&self) -> bool {
        self.enforcer.has_mounts() || self.spec.settings.allow_hosts.is_none()
    }

    /// Lets `path` be written, if it exists.
    pub fn write(&mut self, path: &Path) {
        if let Some(path) = path.canonicalize().ok().filter(|it| !self.private.contains(it)) {
            self.paths.set(path, Access::Write);
        }
    }

    /// Lets `folder` be written, and makes it if need be.
    ///
    /// # Errors
    ///
    /// If it cannot be made.
    pub fn make_and_write(&mut self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(cannot("make", folder))?;
        self.write(folder);
        Ok(())
    }

    /// Lets `path` be read, if it is hidden.
    pub fn read(&mut self, path: &Path) {
        let path = real(path);
        if self.paths.access(&path) == Access::Hidden && !self.private.contains(&path) {
            self.paths.set(path, Access::Read);
        }
    }

    /// Lets `folder` be read, and makes it if need be, for a program that would try to.
    ///
    /// # Errors
    ///
    /// If it cannot be made.
    pub fn make_and_read(&mut self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(cannot("make", folder))?;
        self.read(folder);
        Ok(())
    }

    /// Keeps `path` from being written, unless it is itself named as a path to write.
    pub fn protect(&mut self, path: PathBuf, how: Protection) {
        self.protected.push((path, how));
    }

    /// Lets `host` be reached, even if the settings limit the network.
    pub fn allow_host(&mut self, host: HostPattern) {
        self.gateway.hosts.extend(self.spec.settings.allow_hosts.as_ref().map(|_| host));
    }

    /// Has [`Sandbox::gateway_url`] lead to the HTTP server on the Unix socket `socket`.
    pub fn forward(&mut self, socket: PathBuf) {
        self.gateway.socket = Some(socket);
    }

    /// Has `notify` called with a sentence for each connection that is refused.
    pub fn on_refusal(&mut self, notify: impl Fn(String) + Send + Sync + 'static) {
        self.gateway.on_refusal = Some(Box::new(notify));
    }

    /// Makes the sandbox. It needs the context of a Tokio runtime, on which it serves the program.
    ///
    /// # Errors
    ///
    /// If the mechanism cannot enforce all that was asked for. The error has the remedy.
    pub fn build(mut self) -> Result<Sandbox> {
        let watched = self.apply_protections()?;
        self.check_enforceable()?;
        let anchors = self.anchors();
        let (port, listener) = self.open_port()?;
        let only_port = port.filter(|_| self.spec.settings.allow_hosts.is_some());
        let gateway_url = port.map(|port| format!("http://{}:{port}", Ipv4Addr::LOCALHOST));
        if let Some(url) = gateway_url.as_ref().filter(|_| only_port.is_some()) {
            self.set_proxy(url);
        }

        let plan = Plan {
            enforcer: self.enforcer,
            paths: self.paths,
            only_port,
            control: self.scratch.join("control"),
            mark: RandomState::new().hash_one(0) >> 2,
            packed_refs_lock: self.packed_refs_lock,
            seeds: self.seeds,
        };
        let text = serde_json::to_string(&plan).map_err(|error| Error(error.to_string()))?;
        let inner =
            self.variables.into_iter().map(|(name, it)| (format!("{INNER_PREFIX}{name}"), it));
        let environment = inner.chain([(PLAN_VARIABLE.to_owned(), text)]).collect();

        let gateway = Arc::new(self.gateway);
        let mut tasks = JoinSet::new();
        if let Some(listener) = listener {
            tasks.spawn(logging_failure(Arc::clone(&gateway).serve(listener)));
        }
        #[cfg(target_os = "linux")]
        {
            let control =
                crate::with_short_path(&plan.control, |it| tokio::net::UnixListener::bind(it));
            let control = control.map_err(cannot("listen on", &plan.control))?;
            tasks.spawn(logging_failure(crate::linux::control::serve(control, plan, gateway)));
        }
        let files = Files {
            watched,
            is_at_work: true,
            anchors,
            logins: self.logins,
            _scratch: self.scratch,
        };
        Ok(Sandbox {
            environment,
            gateway_url,
            files: Arc::new(Mutex::new(Some(files))),
            _tasks: tasks,
        })
    }

    /// Returns the paths that must be watched.
    fn apply_protections(&mut self) -> Result<Vec<Watched>> {
        if self.paths.access(&real(&self.home)) == Access::Write {
            for name in defaults::HOME_SETTINGS {
                self.protect(self.home.join(name), Protection::Required);
            }
        }
        let mut watched = Vec::<Watched>::new();
        for (path, how) in std::mem::take(&mut self.protected) {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else { continue };
            let Ok(parent) = parent.canonicalize() else { continue };
            let (entry, target) = (parent.join(name), real(&path));
            if self.paths.rule(&entry) == Some(Access::Write) {
                continue;
            }
            // Only what could be written is mounted, or a planted link could reveal a secret.
            if target.exists()
                && (self.enforcer.has_mounts() || how == Protection::Required)
                && self.paths.access(&target) == Access::Write
                && self.paths.rule(&target).is_none()
            {
                self.paths.set(target.clone(), Access::Read);
            }
            let is_held = entry == target && entry.exists() && self.paths.rule(&entry).is_some();
            if how != Protection::IfPossible
                && !is_held
                && self.paths.access(&parent) == Access::Write
                && watched.iter().all(|it| it.path != entry)
            {
                watched.push(Watched::new(entry.clone()).map_err(cannot("watch", &entry))?);
            }
        }
        Ok(watched)
    }

    /// The files that the rules hang on.
    fn anchors(&self) -> Vec<Anchor> {
        let hangs_on_its_file = |&(path, access): &(&Path, Access)| {
            match (access, self.paths.inherited(path)) {
                // Landlock hides by granting the neighbors, so it hides a new file too.
                (Access::Hidden, Access::Read) => self.enforcer.has_mounts(),
                (own, inherited) => own != inherited,
            }
        };
        let rules = self.paths.iter().filter(hangs_on_its_file);
        rules.map(|(path, access)| Anchor::new(path, access)).collect()
    }

    fn check_enforceable(&self) -> Result<()> {
        const REMEDY: &str =
            "install bubblewrap, let it use user namespaces and leave `mechanism` unset";
        if self.paths.rule(Path::new("/")) == Some(Access::Write) {
            return Err(Error("all of / could be written; work in a folder below it".into()));
        }
        if self.enforcer.has_mounts() {
            return Ok(());
        }
        if let Some(path) = self.paths.exceptions().next() {
            return Err(Error(format!(
                "Landlock cannot protect {} inside a folder that can be written; use --worktree \
                 (`fork` gives one to a session that has begun) or --sandbox read-only, or {REMEDY}",
                path.display()
            )));
        }
        if self.spec.settings.allow_hosts.is_some() && self.enforcer.abi < abi::TCP {
            return Err(Error(format!(
                "`allow_hosts` needs Linux 6.7 or later under Landlock; upgrade, or {REMEDY}"
            )));
        }
        Ok(())
    }

    /// The gateway's port, if it is needed. In a network namespace the helper makes the listener.
    fn open_port(&self) -> Result<(Option<u16>, Option<TcpListener>)> {
        let is_limited = self.spec.settings.allow_hosts.is_some();
        if is_limited && self.enforcer.has_mounts() {
            return Ok((Some(PRIVATE_PORT), None));
        }
        if !is_limited && self.gateway.socket.is_none() {
            return Ok((None, None));
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let opened = listener.and_then(|it| Ok((Some(it.local_addr()?.port()), Some(it))));
        opened.map_err(|error| Error(format!("cannot listen on loopback: {error}")))
    }

    fn set_proxy(&mut self, url: &str) {
        // Loopback is the sandbox's own, unless the settings mean the machine's by it.
        let means_the_machine = self.gateway.hosts.iter().any(HostPattern::is_loopback);
        let direct = if means_the_machine { "" } else { "localhost,127.0.0.1,::1" };
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, url));
        for (name, value) in proxies.into_iter().chain([("NO_PROXY", direct)]) {
            self.set_variable(name, value);
            self.set_variable(&name.to_lowercase(), value);
        }
        self.set_variable("NODE_USE_ENV_PROXY", 1);
    }
}

fn expand(path: &str, home: &Path, spec: &SandboxSpec) -> PathBuf {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) => Path::new(&spec.folder).join(path),
    }
}

async fn logging_failure(work: impl Future<Output = std::io::Result<()>>) {
    if let Err(error) = work.await {
        tracing::warn!(%error, "a sandbox is no longer served");
    }
}
