//! How an agent must be confined when it takes a prompt.

use downbeat_domain::SandboxLevel;
use downbeat_ports::PromptCall;

use super::{Audit, Checked, require};
use crate::agents::Keeper;

impl Audit {
    /// `keeper` is about to take `call` as a new prompt.
    pub(super) fn check_sandbox(&self, keeper: &Keeper, call: &PromptCall) -> Checked {
        let level = keeper.info.sandbox.as_ref().map_or(SandboxLevel::Off, |it| it.level);
        let turn = call.turn.key(&keeper.session.workspace);
        let asked = &self.record.prompts[&turn].permissions;
        let fits = level == asked.sandbox && (level.is_off() || !asked.read_only)
            || (asked.read_only && level == SandboxLevel::ReadOnly);
        require!(SandboxHolds, fits, "{call:?} asks for {asked:?}, and its agent has {level}");

        let parent = self.record.sessions[&keeper.session].parent_key();
        let above = parent.and_then(|parent| self.record.prompts.get(&parent));
        let above = above.map(|prompt| prompt.permissions.sandbox).unwrap_or_default();
        require!(SandboxHolds, level >= above, "{call:?} runs at {level}, below a turn at {above}");
        Ok(())
    }
}
