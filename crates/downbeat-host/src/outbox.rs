//! Publishing the events that end operations: in order, and at least once.

use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{Cursor, Event, Result};
use downbeat_ports::{Lock, PublishError, Publisher};

use crate::core::Core;

const BATCH: usize = 256;
/// So that the ends of many operations share the commit that drops them.
pub(crate) const CHANGES_PER_DISCARD: u64 = 256;

/// Takes every event, and does nothing with it.
pub(crate) struct Discard;

#[async_trait]
impl Publisher for Discard {
    async fn publish(&self, _: &Event) -> Result<(), PublishError> {
        Ok(())
    }
}

impl Core {
    pub(crate) async fn keep_publishing(self: Arc<Self>) {
        let Some(publisher) = &self.publisher else { return };
        loop {
            let seen = self.store.signals().work_version();
            match self.publish(publisher.as_ref()).await {
                Ok(true) => self.store.signals().work_changed(seen, self.changes_per_publish).await,
                Ok(false) => self.back_off().await,
                Err(error) => {
                    tracing::warn!(%error, "the outbox must wait for the store");
                    self.back_off().await;
                    self.store.signals().work_changed(seen, self.changes_per_publish - 1).await;
                }
            }
        }
    }

    /// Sends pending events until one is not taken. Returns whether the outbox is empty.
    pub(crate) async fn publish(&self, publisher: &dyn Publisher) -> Result<bool> {
        loop {
            let pending = self.read(|store| store.outbox(BATCH)).await?;
            let mut sent: Vec<Cursor> = Vec::new();
            for event in &pending {
                let deadline = self.after(self.timing().call_timeout);
                let reply = self.until(deadline, publisher.publish(event)).await;
                if let Err(error) = reply.unwrap_or_else(|| Err("it did not reply in time".into()))
                {
                    tracing::warn!(cursor = %event.cursor, %error, "an event was not published");
                    break;
                }
                sent.push(event.cursor);
            }
            let all_sent = sent.len() == pending.len();
            if !sent.is_empty() {
                self.write(Lock::Outbox, move |tx| {
                    sent.iter().try_for_each(|&c| tx.acknowledge(c))
                })
                .await?;
            }
            if !all_sent || pending.len() < BATCH {
                return Ok(all_sent);
            }
        }
    }
}
