//! Agent processes: starting them, following their reports, and ending them.

mod callers;
mod reports;
mod start;
mod stop;

pub(crate) use self::callers::Callers;
