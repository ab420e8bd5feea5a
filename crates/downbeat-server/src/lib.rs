//! Downbeat's HTTP API.

pub mod api;
