//! Telling people that a question waits, or that a turn has ended.
//!
//! # Invariant: a restart loses no notification
//!
//! Each channel follows the log from a cursor in a file, and moves that only after sending. So a
//! crash can repeat a notification, and receivers tell a repeat by its `cursor`.

mod send;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use downbeat_domain::{
    Cursor, ErrorCode, Event, EventBody, Failure, Interaction, InteractionStatus, Outcome, Reader,
    Result, Scope, SessionId, SessionName, Timestamp, Timing, TurnId, WorkspaceId,
};
use serde::Serialize;

pub(crate) use self::send::Channel;
use crate::NotifyOn;
use crate::server::App;

const RETRY_PAUSE: Duration = Duration::from_secs(5);
const MESSAGE_CHARS: usize = 300;

pub(crate) struct Notifier {
    app: Arc<App>,
    channel: Channel,
    file: PathBuf,
    start: Cursor,
}

/// What a receiver gets.
#[derive(Serialize)]
struct Notification {
    #[serde(rename = "type")]
    kind: NotifyOn,
    cursor: Cursor,
    at: Timestamp,
    workspace: WorkspaceId,
    session: SessionId,
    session_name: SessionName,
    turn: Option<TurnId>,
    /// One line for a person.
    text: String,
    interaction: Option<Interaction>,
    outcome: Option<Outcome>,
    error: Option<Failure>,
}

impl Notifier {
    pub(crate) async fn resume(app: Arc<App>, channel: Channel) -> Self {
        let file = app.options.state_dir.join(format!("notified-{}", channel.name()));
        let head = app.host.head();
        let saved =
            tokio::fs::read_to_string(&file).await.ok().and_then(|text| text.trim().parse().ok());
        // The cursor lies beyond the head if the store was restored from a backup.
        let start = saved.map_or(head, |cursor| Cursor(cursor).min(head));
        let notifier = Self { app, channel, file, start };
        if saved != Some(start.0) {
            notifier.save(start).await;
        }
        notifier
    }

    pub(crate) async fn run(self) {
        let mut events = self.app.host.subscribe(Scope::Store, self.start);
        loop {
            let batch = match events.next().await {
                Ok(batch) => batch,
                Err(error) => {
                    pause_after(error).await;
                    continue;
                }
            };
            let mut is_unsaved = false;
            for event in batch.into_iter().filter(|event| kind_of(event).is_some()) {
                let cursor = event.cursor;
                is_unsaved = loop {
                    match self.tell(event.clone()).await {
                        Ok(was_wanted) => break !was_wanted,
                        Err(error) => pause_after(error).await,
                    }
                };
                if !is_unsaved {
                    self.save(cursor).await;
                }
            }
            if is_unsaved {
                self.save(events.cursor()).await;
            }
        }
    }

    /// Returns whether anybody wanted to be told.
    async fn tell(&self, event: Event) -> Result<bool> {
        let targets = self.app.platform.preferences().await?.notify;
        let is_wanted = kind_of(&event).is_some_and(|kind| targets.on.contains(&kind));
        if !(is_wanted && self.channel.is_set_in(&targets)) {
            return Ok(false);
        }
        // Every node hears of it, and the one that has the session tells.
        let node = self.app.host.node();
        let own = self.app.host.read(move |store| {
            let is_own = store.is_run_by(node.as_ref(), &event.session_key())?;
            if is_own { describe(store, event) } else { Ok(None) }
        });
        match own.await {
            Ok(Some(notification)) => self.deliver(&notification).await?,
            Err(error) if error.code == ErrorCode::StoreUnavailable => return Err(error),
            Err(error) => tracing::info!(%error, "a notification is left out"),
            Ok(None) => {}
        }
        Ok(true)
    }

    /// Tries as often as an operation would, each time with the settings as they are by then. Then
    /// it gives up, so that later notifications get out.
    async fn deliver(&self, notification: &Notification) -> Result<()> {
        let (timing, channel) = (Timing::default(), self.channel.name());
        for attempt in 1..=timing.attempt_cap {
            let targets = self.app.platform.preferences().await?.notify;
            let Err(error) = self.channel.send(&targets, notification).await else { return Ok(()) };
            tracing::warn!(channel, attempt, %error, "a notification was not taken");
            if attempt < timing.attempt_cap {
                tokio::time::sleep(timing.backoff(attempt)).await;
            }
        }
        tracing::error!(channel, "a notification was given up");
        Ok(())
    }

    async fn save(&self, cursor: Cursor) {
        let (file, draft) = (self.file.clone(), self.file.with_extension("new"));
        let write = move || {
            std::fs::write(&draft, cursor.to_string()).and_then(|()| std::fs::rename(draft, file))
        };
        if let Err(error) =
            tokio::task::spawn_blocking(write).await.unwrap_or_else(|fault| Err(fault.into()))
        {
            tracing::warn!(%error, "a restart may repeat notifications");
        }
    }
}

async fn pause_after(error: downbeat_domain::Error) {
    tracing::warn!(%error, "notifications must wait");
    tokio::time::sleep(RETRY_PAUSE).await;
}

fn kind_of(event: &Event) -> Option<NotifyOn> {
    match &event.body {
        EventBody::InteractionOpened { interaction, .. } => {
            (interaction.status == InteractionStatus::Pending).then_some(NotifyOn::NeedsAnswer)
        }
        EventBody::TurnSettled(_) => (event.root == event.session).then_some(NotifyOn::TurnEnded),
        _ => None,
    }
}

fn describe(store: Reader<'_>, event: Event) -> Result<Option<Notification>> {
    let Some(kind) = kind_of(&event) else { return Ok(None) };
    let session_name = store.session(&event.session_key())?.name;
    let (text, interaction, result) = match event.body {
        EventBody::InteractionOpened { interaction, .. } => (
            format!("{session_name} needs an answer: {}", interaction.asked.title),
            Some(*interaction),
            None,
        ),
        EventBody::TurnSettled(result) => {
            let cause = result.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            (
                format!("{session_name} ended its turn, {}{cause}", result.outcome),
                None,
                Some(result),
            )
        }
        _ => return Ok(None),
    };
    let printable = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    Ok(Some(Notification {
        kind,
        cursor: event.cursor,
        at: event.at,
        workspace: event.workspace,
        session: event.session,
        session_name,
        turn: event.turn,
        text: printable.take(MESSAGE_CHARS).collect(),
        interaction,
        outcome: result.as_ref().map(|result| result.outcome),
        error: result.and_then(|result| result.error),
    }))
}
