//! Telling people that a question waits, or that a turn or a goal has ended.
//!
//! # Invariant: a restart loses no notification
//!
//! Each notifier follows the log from a saved cursor, which moves only after sending. So a crash
//! can repeat a notification, and receivers tell a repeat by its `cursor`.

use std::sync::Arc;
use std::time::Duration;

use downbeat_domain::race::LOST_RACE;
use downbeat_domain::{
    Cursor, Error, Event, EventBody, GoalStatus, InteractionStatus, Reader, Result, Scope, Timing,
    TurnOrigin,
};
use downbeat_ports::{Notification, Notifier, NotifyOn};

use crate::App;

const RETRY_PAUSE: Duration = Duration::from_secs(5);
const MESSAGE_CHARS: usize = 300;

/// The notifications of one [`Notifier`], from where it left off.
#[must_use = "nothing is sent until it is run"]
pub struct Notifications {
    app: App,
    notifier: Arc<dyn Notifier>,
    start: Cursor,
}

impl App {
    /// Finds where `notifier` left off. A new one starts at the present.
    pub async fn notifications(&self, notifier: Arc<dyn Notifier>) -> Notifications {
        let head = self.host.head();
        let saved = notifier.saved_cursor().await;
        // The cursor lies beyond the head if the store was restored from a backup.
        let start = saved.map_or(head, |cursor| cursor.min(head));
        let notifications = Notifications { app: self.clone(), notifier, start };
        if saved != Some(start) {
            notifications.save(start).await;
        }
        notifications
    }
}

impl Notifications {
    /// Sends what the user's settings ask for, until the future is dropped.
    pub async fn run(self) {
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
                    match self.send_if_wanted(event.clone()).await {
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

    /// Returns whether the settings ask for a notification about `event`.
    async fn send_if_wanted(&self, event: Event) -> Result<bool> {
        let settings = self.app.platform.preferences().await?.notify;
        let is_wanted = kind_of(&event).is_some_and(|kind| is_chosen(&settings.on, kind));
        if !(is_wanted && self.notifier.is_configured(&settings)) {
            return Ok(false);
        }
        // Every node sees the event, and only the session's own sends the notification.
        let node = self.app.host.node();
        let own = self.app.host.read(move |store| {
            let is_own = store.is_run_by(node.as_ref(), &event.session_key())?;
            if is_own { describe(store, &event) } else { Ok(None) }
        });
        match own.await {
            Ok(Some(notification)) => self.deliver(&notification).await?,
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => tracing::info!(%error, "a notification is left out"),
            Ok(None) => {}
        }
        Ok(true)
    }

    /// Tries as often as an operation would, each time with the settings as they are by then. Then
    /// it gives up, so that later notifications get out.
    async fn deliver(&self, notification: &Notification) -> Result<()> {
        let timing = Timing::default();
        let channel = self.notifier.name();
        for attempt in 1..=timing.attempt_cap {
            let settings = self.app.platform.preferences().await?.notify;
            let Err(error) = self.notifier.send(&settings, notification).await else {
                return Ok(());
            };
            tracing::warn!(channel, attempt, %error, "a notification could not be delivered");
            if attempt < timing.attempt_cap {
                tokio::time::sleep(timing.backoff(attempt)).await;
            }
        }
        tracing::error!(channel, "a notification was given up");
        Ok(())
    }

    async fn save(&self, cursor: Cursor) {
        if let Err(error) = self.notifier.save_cursor(cursor).await {
            tracing::warn!(%error, "a restart may repeat notifications");
        }
    }
}

async fn pause_after(error: Error) {
    tracing::warn!(%error, "notifications must wait");
    tokio::time::sleep(RETRY_PAUSE).await;
}

/// A goal stands for its rounds, so whoever wants to hear of turns hears of goals.
fn is_chosen(chosen: &[NotifyOn], kind: NotifyOn) -> bool {
    let is_about_a_goal = matches!(kind, NotifyOn::GoalEnded | NotifyOn::GoalPaused);
    chosen.contains(&kind) || (is_about_a_goal && chosen.contains(&NotifyOn::TurnEnded))
}

fn kind_of(event: &Event) -> Option<NotifyOn> {
    match &event.body {
        EventBody::InteractionOpened { interaction, .. } => {
            (interaction.status == InteractionStatus::Pending).then_some(NotifyOn::NeedsAnswer)
        }
        EventBody::TurnSettled(_) => (event.root == event.session).then_some(NotifyOn::TurnEnded),
        EventBody::GoalChanged { goal, .. } => match goal.status {
            GoalStatus::Active => None,
            GoalStatus::Paused => Some(NotifyOn::GoalPaused),
            // The winner has said all.
            _ if goal.reason.as_deref() == Some(LOST_RACE) => None,
            // So has the last turn of a goal that has no rounds.
            _ => goal.has_rounds().then_some(NotifyOn::GoalEnded),
        },
        _ => None,
    }
}

fn describe(store: Reader<'_>, event: &Event) -> Result<Option<Notification>> {
    let Some(kind) = kind_of(event) else { return Ok(None) };
    if let Some(turn) = &event.turn {
        let turn = store.turn(&event.session_key().turn(turn))?;
        // An imported turn ended long ago.
        if turn.origin == TurnOrigin::Import
            || (kind == NotifyOn::TurnEnded && store.is_reported_by_goal(&turn)?)
        {
            return Ok(None);
        }
    }
    let name = store.session(&event.session_key())?.name;
    let saying = |text: String| {
        let printable = text.chars().map(|c| if c.is_control() { ' ' } else { c });
        Notification::new(kind, event, name.clone(), printable.take(MESSAGE_CHARS).collect())
    };
    Ok(match &event.body {
        EventBody::InteractionOpened { interaction, .. } => {
            let mut notification =
                saying(format!("{name} needs an answer: {}", interaction.asked.title));
            notification.interaction = Some(interaction.as_ref().clone());
            Some(notification)
        }
        EventBody::TurnSettled(result) => {
            let cause = result.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            let mut notification =
                saying(format!("{name} ended its turn, {}{cause}", result.outcome));
            notification.outcome = Some(result.outcome);
            notification.error.clone_from(&result.error);
            Some(notification)
        }
        EventBody::GoalChanged { goal, .. } => {
            let status = goal.status.to_string().replace('_', " ");
            let rounds =
                format!("{} round{}", goal.rounds, if goal.rounds == 1 { "" } else { "s" });
            let cause = goal.message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            let mut notification = saying(format!("{name}: goal {status} after {rounds}{cause}"));
            notification.goal = Some(goal.as_ref().clone());
            Some(notification)
        }
        _ => None,
    })
}
