//! Collecting what a command prints, so that `chat` can show it in the conversation.

use std::cell::RefCell;

thread_local! {
    static CAPTURED: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

/// Runs `command`, and returns what this thread printed meanwhile in place of printing it.
pub fn captured<T>(command: impl FnOnce() -> T) -> (T, String) {
    CAPTURED.set(Some(Vec::new()));
    let result = command();
    (result, String::from_utf8_lossy(&CAPTURED.take().unwrap_or_default()).into_owned())
}

pub(super) fn is_on() -> bool {
    CAPTURED.with_borrow(Option::is_some)
}

/// Keeps `bytes` if this thread's output is being captured, and says whether it is.
pub(super) fn keep(bytes: &[u8]) -> bool {
    CAPTURED.with_borrow_mut(|captured| captured.as_mut().map(|it| it.extend(bytes)).is_some())
}
