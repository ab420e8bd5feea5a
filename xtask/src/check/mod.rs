//! `cargo xtask check`

mod direction;

use anyhow::{Result, ensure};

use crate::cargo::{cargo, require, run};

/// Check the format, the lints, the docs, and the dependencies' direction and licences
#[derive(clap::Args)]
pub struct Check;

type Step = (&'static str, fn() -> Result<()>);

const STEPS: &[Step] = &[
    ("format", || run(&mut cargo("fmt --all --check"))),
    ("dependency direction", direction::check),
    ("licences and bans", || {
        require("deny")?;
        run(&mut cargo("deny --locked check licenses bans sources"))
    }),
    ("lints", || run(&mut cargo("clippy --workspace --locked --all-targets -- -D warnings"))),
    (
        "docs",
        || run(cargo("doc --workspace --locked --no-deps").env("RUSTDOCFLAGS", "-D warnings")),
    ),
];

impl Check {
    /// Runs every step, also after one has failed.
    pub fn run(self) -> Result<()> {
        let mut failed = Vec::new();
        for (name, step) in STEPS {
            match step() {
                Ok(()) => println!("{name}: ok"),
                Err(error) => {
                    println!("{name}: {error:#}");
                    failed.push(*name);
                }
            }
        }
        ensure!(failed.is_empty(), "these checks failed: {}", failed.join(", "));
        Ok(())
    }
}
