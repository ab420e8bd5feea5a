//! The traits between Downbeat's host and its adapters.

mod runtime;

pub use runtime::*;
