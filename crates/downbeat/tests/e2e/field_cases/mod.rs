//! Faults that were seen in other agent hosts. `tests/README.md` lists them.

mod agents;
mod clients;
mod recovery;
mod resources;
mod web;
