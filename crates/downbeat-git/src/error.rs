//! The errors of files and programs.

use std::fmt::Display;
use std::io;
use std::path::Path;

use downbeat_domain::{Error, ErrorCode};

/// A file or a program failed, through no fault of the caller's input.
pub(crate) fn failed(message: impl Into<String>) -> Error {
    ErrorCode::Io.because(message)
}

/// For `map_err`: says that `action`, such as "read", could not be done to `path`.
pub(crate) fn cannot(action: impl Display, path: impl AsRef<Path>) -> impl Fn(io::Error) -> Error {
    move |error| failed(format!("cannot {action} {}: {error}", path.as_ref().display()))
}
