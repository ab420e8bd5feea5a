//! Whether something has been in sight, and still, for long enough to be aimed at.

use std::time::{Duration, Instant};

/// How long it must have been on the screen.
pub const STILL: Duration = Duration::from_millis(700);
/// A key that comes this soon after text is part of that text.
const TYPING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Stillness {
    shown_at: Option<Instant>,
    typed_at: Option<Instant>,
}

impl Stillness {
    /// It is on the screen now. Only the first time counts.
    pub fn shown(&mut self, now: Instant) {
        self.shown_at.get_or_insert(now);
    }

    /// It has moved, or left the screen.
    pub fn moved(&mut self) {
        self.shown_at = None;
    }

    pub fn typed(&mut self, at: Instant) {
        self.typed_at = Some(at);
    }

    pub fn is_typing(&self, at: Instant) -> bool {
        self.typed_at.is_some_and(|typed| at < typed + TYPING)
    }

    pub fn still_at(&self) -> Option<Instant> {
        Some(self.shown_at? + STILL).max(self.typed_at.map(|at| at + TYPING))
    }

    pub fn is_still(&self, at: Instant) -> bool {
        self.still_at().is_some_and(|still| still <= at)
    }
}
