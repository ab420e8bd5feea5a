//! The earliest time at which a tool call's processes can have started.
//!
//! ACP names no processes, so a cancel kills those started since the call began. We only know
//! when the call was *read*, which can be much later. So the watermark advances only while all of
//! the agent's output has been read.

use crate::limits;
use crate::process::SpawnTime;

#[derive(Default)]
pub struct SpawnWatermark {
    earliest: SpawnTime,
    /// Whether a tool call has ended since `earliest`, with none opened after it.
    between_calls: bool,
}

impl SpawnWatermark {
    /// Called for each prompt: processes that are older than it are background work.
    pub fn reset(&mut self) {
        *self = Self { earliest: SpawnTime::now(), between_calls: false };
    }

    pub fn tool_ended(&mut self) {
        self.between_calls = true;
    }

    /// The watermark for a call that has just been read.
    pub fn tool_opened(&mut self) -> SpawnTime {
        self.between_calls = false;
        self.earliest
    }

    /// Advances the watermark, if `all_is_read`.
    pub fn advance(&mut self, all_is_read: impl FnOnce() -> bool) {
        // Read the clock before checking the pipe, so that no unread call can be older. The lag
        // allows for an agent that starts a command just before it reports the call. It is left
        // out after a call has ended, so that the call's background processes are not included.
        let earliest = if self.between_calls {
            SpawnTime::now()
        } else {
            SpawnTime::ago(limits::TOOL_CALL_LAG)
        };
        if all_is_read() {
            *self = Self { earliest: earliest.max(self.earliest), between_calls: false };
        }
    }
}
