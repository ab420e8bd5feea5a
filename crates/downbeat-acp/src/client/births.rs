//! How early the processes of a tool call can have been born.
//!
//! ACP names no processes, so a cancel kills those born since the call began. We see only when
//! the call is *read*, which can be much later. So the bound moves only at moments when nothing
//! that the agent wrote is unread.

use crate::limits;
use crate::process::Moment;

#[derive(Default)]
pub struct Births {
    floor: Moment,
    /// Whether a tool call has ended since `floor`, with none opened after it.
    between_calls: bool,
}

impl Births {
    /// What is older than a prompt is in the background.
    pub fn prompted(&mut self) {
        *self = Self { floor: Moment::now(), between_calls: false };
    }

    pub fn tool_ended(&mut self) {
        self.between_calls = true;
    }

    /// The bound for a call that has just been read.
    pub fn tool_opened(&mut self) -> Moment {
        self.between_calls = false;
        self.floor
    }

    /// Moves the bound, if `all_is_read`.
    pub fn advance(&mut self, all_is_read: impl FnOnce() -> bool) {
        // Taken before the look, so that no unread call can be older. An agent may start a
        // command just before it reports the call, but what an ended call left is not that.
        let floor =
            if self.between_calls { Moment::now() } else { Moment::ago(limits::TOOL_CALL_LAG) };
        if all_is_read() {
            *self = Self { floor: floor.max(self.floor), between_calls: false };
        }
    }
}
