//! Events as the frames of a stream.
//!
//! A reader that stalls holds its batch. A batch is small, but for one event that is large in
//! itself, so all who wait at such an event share one frame.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use axum::body::Bytes;
use downbeat_domain::{Cursor, Event};

/// The size from which a frame is shared.
const SHARED_BYTES: usize = 256 << 10;

/// The large frames that some reader still holds.
#[derive(Default)]
pub(crate) struct Frames(Mutex<HashMap<Cursor, Weak<Vec<u8>>>>);

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Frames {
    /// The frames of `events`, in as few pieces as sharing allows.
    pub(crate) fn encode(&self, events: Vec<Event>) -> io::Result<Vec<Bytes>> {
        let mut pieces = Vec::new();
        let mut small = Vec::new();
        for event in events {
            let start = small.len();
            write!(small, "id: {}\ndata: ", event.cursor)?;
            serde_json::to_writer(&mut small, &event)?;
            small.extend_from_slice(b"\n\n");
            if small.len() - start >= SHARED_BYTES {
                let mut frame = std::mem::take(&mut small);
                pieces.push(Bytes::from_iter(frame.drain(..start)));
                pieces.push(Bytes::from_owner(self.share(event.cursor, frame)));
            }
        }
        pieces.push(small.into());
        pieces.retain(|piece| !piece.is_empty());
        Ok(pieces)
    }

    fn share(&self, cursor: Cursor, mut frame: Vec<u8>) -> Shared {
        let held = self.held().get(&cursor).and_then(Weak::upgrade);
        // A revision is filled in anew for each reader, so its frames can differ.
        if let Some(held) = held.filter(|held| **held == frame) {
            return Shared(held);
        }
        frame.shrink_to_fit();
        let frame = Arc::new(frame);
        let mut held = self.held();
        held.retain(|_, frame| frame.strong_count() > 0);
        held.insert(cursor, Arc::downgrade(&frame));
        Shared(frame)
    }

    fn held(&self) -> MutexGuard<'_, HashMap<Cursor, Weak<Vec<u8>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
