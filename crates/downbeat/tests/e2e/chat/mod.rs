//! `chat` and `top`, on a real pseudo-terminal.

mod commands;
mod conversation;
mod picture;
mod questions;
mod survival;
mod top;

use crate::harness::{Terminal, World, eventually};

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ESC: &str = "\x1b";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_S: &str = "\x13";

/// What an empty editor shows, with nothing running and during a turn.
const IDLE: &str = "Type a prompt";
const WORKING: &str = "Enter queues";

/// Starts `downbeat chat ARGUMENTS`, and waits until it takes keys.
fn chat(world: &World, arguments: &str) -> Terminal {
    let terminal = world.terminal(&format!("exec downbeat chat {arguments}"));
    terminal.until_it_shows("─\n› ");
    terminal
}

impl Terminal {
    /// Sends `line`, and waits until the screen shows `text`.
    #[track_caller]
    fn enter(&self, line: &str, text: &str) -> String {
        self.press_for(&format!("{line}\r"), text)
    }

    /// Aims at the question once it is still, and moves to the choice `label`.
    #[track_caller]
    fn choose(&self, label: &str) {
        self.until_it_shows("Tab to answer");
        self.press_for("\t", "↑↓ choose");
        // Beside a prompt that is being written, an arrow must make the first choice.
        if self.screen().contains("↑↓ choose · Esc back") {
            self.press_for(DOWN, "┃ ❯ ");
        }
        let chosen = || {
            let screen = self.screen();
            screen.lines().find_map(|row| row.strip_prefix("┃ ❯ ").map(str::to_owned))
        };
        while let Some(before) =
            Some(crate::harness::found("a choice", chosen)).filter(|it| it != label)
        {
            self.press(DOWN);
            eventually("the next choice", || chosen().is_some_and(|now| now != before));
        }
    }

    /// Waits until its process has not been woken for longer than any clock on the screen ticks.
    #[track_caller]
    fn until_it_sleeps(&self) {
        let status = format!("/proc/{}/status", self.pid());
        let wakes = || {
            let status = std::fs::read_to_string(&status).unwrap();
            status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
        };
        let mut since = (wakes(), std::time::Instant::now());
        eventually("it to sleep", || {
            if wakes() != since.0 {
                since = (wakes(), std::time::Instant::now());
            }
            since.1.elapsed().as_millis() > 1200
        });
    }
}
