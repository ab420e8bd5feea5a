//! What a turn's events say of its changes to files.

use downbeat_domain::{Changes, EventBody, OperationKind};

use crate::display;

#[derive(Default)]
pub enum ChangeSummary {
    /// No snapshot has been mentioned.
    #[default]
    None,
    /// The closing snapshot is being taken. It is announced before the turn settles.
    Awaited,
    Known(Changes),
    Failed,
}

impl ChangeSummary {
    pub fn handle(&mut self, event: &EventBody) {
        match event {
            EventBody::OperationChanged { kind: OperationKind::Snapshot, .. } => {
                *self = Self::Awaited;
            }
            EventBody::TurnChanges { changes, .. } => {
                *self = changes.map_or(Self::Failed, Self::Known);
            }
            _ => {}
        }
    }

    pub fn is_awaited(&self) -> bool {
        matches!(self, Self::Awaited)
    }

    /// For the turn's last line.
    pub fn text(&self) -> String {
        match self {
            Self::None | Self::Awaited => String::new(),
            Self::Known(changes) => display::changes::summary(Some(*changes)),
            Self::Failed => "no snapshot".to_owned(),
        }
    }
}
