//! What is typed or pasted, read on a thread of its own.
//!
//! The thread reads only when asked to, so an editor that is lent the terminal gets every key.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use tokio::sync::mpsc;

use super::clean;

const BATCH_KEYS: usize = 1024;
/// Keys that follow each other within this time came in one burst.
const BURST_GAP: Duration = Duration::from_millis(1);

#[derive(Debug, Clone, PartialEq)]
pub enum Key {
    Char(char),
    Paste(String),
    Ctrl(char),
    Enter,
    /// Shift-Enter, Alt-Enter or Ctrl-J.
    NewLine,
    Tab,
    BackTab,
    Esc,
    Up,
    Down,
    AltUp,
    PageUp,
    PageDown,
    /// Any other, which only an editor has a use for.
    Edit(KeyEvent),
}

#[derive(Debug, Clone)]
pub struct Press {
    pub key: Key,
    pub at: Instant,
    /// Whether it came by itself. Some terminals send a paste as a burst of keys.
    pub is_alone: bool,
}

impl Key {
    /// Whether it writes or changes text.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Char(_) | Self::Paste(_) | Self::NewLine | Self::Edit(_))
    }

    fn of(event: Event) -> Option<Self> {
        let key = match event {
            // Terminals send the ends of pasted lines as carriage returns.
            Event::Paste(text) => {
                return Some(Self::Paste(clean::text(
                    &text.replace("\r\n", "\n").replace('\r', "\n"),
                )));
            }
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            _ => return None,
        };
        let held = key.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT);
        Some(match (key.code, held) {
            (KeyCode::Enter, _) if key.modifiers.is_empty() => Self::Enter,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => Self::NewLine,
            (KeyCode::Char(letter), KeyModifiers::CONTROL) => Self::Ctrl(letter),
            (KeyCode::Char(letter), KeyModifiers::NONE) => Self::Char(letter),
            (KeyCode::Tab, _) => Self::Tab,
            (KeyCode::BackTab, _) => Self::BackTab,
            (KeyCode::Esc, _) => Self::Esc,
            (KeyCode::Up, KeyModifiers::ALT) => Self::AltUp,
            (KeyCode::Up, _) => Self::Up,
            (KeyCode::Down, _) => Self::Down,
            (KeyCode::PageUp, _) => Self::PageUp,
            (KeyCode::PageDown, _) => Self::PageDown,
            _ => Self::Edit(key),
        })
    }
}

pub(super) struct Reader {
    requests: std::sync::mpsc::SyncSender<()>,
    batches: mpsc::Receiver<io::Result<Vec<Press>>>,
    is_reading: bool,
}

impl Reader {
    pub fn start() -> io::Result<Self> {
        let (requests, requested) = std::sync::mpsc::sync_channel(1);
        let (sender, batches) = mpsc::channel(1);
        std::thread::Builder::new().name("keys".into()).spawn(move || {
            while requested.recv().is_ok() && sender.blocking_send(read_batch()).is_ok() {}
        })?;
        Ok(Self { requests, batches, is_reading: false })
    }

    /// The keys that arrive next. There are none if the terminal was only resized.
    pub async fn next(&mut self) -> io::Result<Vec<Press>> {
        if !std::mem::replace(&mut self.is_reading, true) {
            self.requests.send(()).map_err(io::Error::other)?;
        }
        let batch = self.batches.recv().await;
        self.is_reading = false;
        batch.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }
}

fn read_batch() -> io::Result<Vec<Press>> {
    let mut keys = Vec::from_iter(Key::of(event::read()?));
    let at = Instant::now();
    while keys.len() < BATCH_KEYS && has_more()? {
        keys.extend(Key::of(event::read()?));
    }
    // In a burst, an Enter that more text follows is part of a paste.
    let text_ends = keys.iter().rposition(Key::is_text).unwrap_or(0);
    keys[..text_ends]
        .iter_mut()
        .filter(|key| **key == Key::Enter)
        .for_each(|it| *it = Key::NewLine);
    let is_alone = keys.len() == 1;
    Ok(keys.into_iter().map(|key| Press { key, at, is_alone }).collect())
}

/// Asks twice, since a thread that is set aside for the whole wait gives up without having looked.
fn has_more() -> io::Result<bool> {
    Ok(event::poll(BURST_GAP)? || event::poll(BURST_GAP)?)
}
