//! Dependencies point inward: domain ← ports ← (host, adapters) ← app ← server ← binary.
//!
//! The wire types and their client know nothing of the host, and nor does the editor bridge.
//!
//! Dev-dependencies are free, since they reach nobody who depends on a crate.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::cargo::cargo;

/// All that the domain may depend on. None of it brings async, SQL, I/O or randomness.
const PURE_LIBRARIES: &[&str] = &[
    "croner",
    "globset",
    "jiff",
    "regex-automata",
    "serde",
    "serde_json",
    "sha2",
    "shlex",
    "strum",
    "thiserror",
    "utoipa",
];

/// Dependencies that the layers forbid, and that a released function needs.
///
/// `Server::start` makes worktrees for a host that was built with no `Workspaces`.
const EXCEPTIONS: &[(&str, &str)] = &[("downbeat-server", "downbeat-git")];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Layer {
    Domain,
    Ports,
    Host,
    /// Serves several adapters or fronts, and implements no port.
    Support,
    Adapter,
    Conformance,
    App,
    Api,
    Editor,
    Server,
    Binary,
    /// Tests and chores, which are never published.
    Tooling,
}

impl Layer {
    fn of(package: &Package) -> Option<Self> {
        Some(match package.name.as_str() {
            "downbeat-domain" => Self::Domain,
            "downbeat-ports" => Self::Ports,
            "downbeat-host" => Self::Host,
            "downbeat-acp" | "downbeat-git" | "downbeat-memory" | "downbeat-postgres"
            | "downbeat-sqlite" => Self::Adapter,
            "downbeat-markdown" | "downbeat-sandbox" => Self::Support,
            "downbeat-conformance" => Self::Conformance,
            "downbeat-app" => Self::App,
            "downbeat-api" => Self::Api,
            "downbeat-editor" => Self::Editor,
            "downbeat-server" => Self::Server,
            "downbeat" => Self::Binary,
            _ if package.publish.as_ref().is_some_and(Vec::is_empty) => Self::Tooling,
            _ => return None,
        })
    }

    fn may_use(self, other: Self) -> bool {
        use Layer::{
            Adapter, Api, App, Binary, Conformance, Domain, Editor, Host, Ports, Server, Support,
            Tooling,
        };
        match self {
            Domain => false,
            Ports => other == Domain,
            Host | Support | Api => matches!(other, Domain | Ports),
            Adapter => matches!(other, Domain | Ports | Support),
            Conformance | App => matches!(other, Domain | Ports | Host),
            Editor => matches!(other, Domain | Ports | Api),
            Server => matches!(other, Domain | Ports | Host | Support | App | Api),
            Binary => !matches!(other, Conformance | Binary | Tooling),
            Tooling => true,
        }
    }
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    /// The registries that it may go to. `None` is any.
    publish: Option<Vec<String>>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
}

pub fn check() -> Result<()> {
    let faults = Workspace::read()?.faults();
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}

impl Workspace {
    fn read() -> Result<Self> {
        let output = cargo("metadata --format-version 1 --no-deps")
            .stderr(Stdio::inherit())
            .output()
            .context("cannot run cargo")?;
        ensure!(output.status.success(), "`cargo metadata` failed");
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for package in &self.packages {
            let Some(layer) = Layer::of(package) else {
                faults.push(format!("{} has no layer; give it one in {}", package.name, file!()));
                continue;
            };
            let shipped =
                package.dependencies.iter().filter(|it| it.kind.as_deref() != Some("dev"));
            faults.extend(
                shipped
                    .filter(|dependency| !self.allows(layer, &dependency.name))
                    .filter(|it| !EXCEPTIONS.contains(&(&package.name, &it.name)))
                    .map(|it| format!("{} must not depend on {}", package.name, it.name)),
            );
        }
        faults
    }

    fn allows(&self, layer: Layer, dependency: &str) -> bool {
        match self.packages.iter().find(|package| package.name == dependency) {
            Some(member) => Layer::of(member).is_none_or(|other| layer.may_use(other)),
            None => layer != Layer::Domain || PURE_LIBRARIES.contains(&dependency),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The faults of the real workspace, once `from` also depends on `to`.
    fn faults_with(from: &str, to: &str, kind: Option<&str>) -> Vec<String> {
        let mut workspace = Workspace::read().unwrap();
        for name in [from, to].into_iter().filter(|name| name.starts_with("downbeat-")) {
            if workspace.packages.iter().all(|package| package.name != name) {
                let package = Package { name: name.into(), publish: None, dependencies: vec![] };
                workspace.packages.push(package);
            }
        }
        let package = workspace.packages.iter_mut().find(|it| it.name == from).unwrap();
        package.dependencies.push(Dependency { name: to.into(), kind: kind.map(Into::into) });
        workspace.faults()
    }

    #[test]
    fn a_dependency_that_points_outward_or_sideways_is_a_fault() {
        for (from, to) in [
            ("downbeat-domain", "downbeat-ports"),
            ("downbeat-domain", "tokio"),
            ("downbeat-ports", "downbeat-host"),
            ("downbeat-host", "downbeat-memory"),
            ("downbeat-sqlite", "downbeat-memory"),
            ("downbeat-sqlite", "downbeat-host"),
            ("downbeat-host", "downbeat-git"),
            ("downbeat-host", "downbeat-app"),
            ("downbeat-host", "downbeat-sandbox"),
            ("downbeat-sandbox", "downbeat-acp"),
            ("downbeat-git", "downbeat-host"),
            ("downbeat-git", "downbeat-acp"),
            ("downbeat-app", "downbeat-git"),
            ("downbeat-app", "downbeat-api"),
            ("downbeat-app", "downbeat-server"),
            ("downbeat-api", "downbeat-host"),
            ("downbeat-api", "downbeat-app"),
            ("downbeat-api", "downbeat-server"),
            ("downbeat-editor", "downbeat-acp"),
            ("downbeat-editor", "downbeat-host"),
            ("downbeat-editor", "downbeat-server"),
            ("downbeat-acp", "downbeat-editor"),
            ("downbeat-server", "downbeat-sqlite"),
            ("downbeat-server", "xtask"),
        ] {
            for kind in [None, Some("build")] {
                let fault = format!("{from} must not depend on {to}");
                assert_eq!(faults_with(from, to, kind), [fault]);
            }
        }
    }

    #[test]
    fn tests_may_use_any_crate() {
        assert_eq!(faults_with("downbeat-host", "downbeat-memory", Some("dev")), [""; 0]);
    }

    #[test]
    fn a_new_published_crate_must_be_given_a_layer() {
        let package = Package { name: "downbeat-new".into(), publish: None, dependencies: vec![] };
        let faults = Workspace { packages: vec![package] }.faults();
        assert!(faults[0].starts_with("downbeat-new has no layer"), "{faults:?}");
    }
}
