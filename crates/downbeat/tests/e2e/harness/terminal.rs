//! A terminal with a program on it, seen as a person would see it.

use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use pty_process::blocking::Pty;
use rustix::termios::{LocalModes, tcgetattr};

use super::patiently;

const ROWS: u16 = 60;
const COLUMNS: u16 = 100;
const SCROLLBACK_ROWS: usize = 10_000;

pub struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    display: Arc<Display>,
    reader: JoinHandle<()>,
}

struct Display {
    received: Mutex<Vec<u8>>,
    emulator: Mutex<vt100::Parser>,
    is_closed: AtomicBool,
}

impl Terminal {
    pub(super) fn start(command: &Command) -> Self {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(ROWS, COLUMNS)).unwrap();
        let child = pty_process::blocking::Command::new(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(command.get_current_dir().unwrap())
            .spawn(pts)
            .unwrap();
        let pty = Arc::new(pty);
        let display = Arc::new(Display {
            received: Mutex::default(),
            emulator: Mutex::new(vt100::Parser::new(ROWS, COLUMNS, SCROLLBACK_ROWS)),
            is_closed: AtomicBool::new(false),
        });
        let (source, sink) = (pty.clone(), display.clone());
        let reader = thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = (&*source).read(&mut bytes) {
                sink.received.lock().unwrap().extend(&bytes[..count]);
                sink.emulator.lock().unwrap().process(&bytes[..count]);
                if sink.is_closed.load(Ordering::SeqCst) {
                    break;
                }
            }
        });
        Self { pty, child, display, reader }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// Presses `keys`, and waits until the screen shows `text`.
    #[track_caller]
    pub fn press_for(&self, keys: &str, text: &str) -> String {
        self.press(keys);
        self.until_it_shows(text)
    }

    pub fn paste(&self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~"));
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.display.emulator.lock().unwrap().screen_mut().set_size(rows, columns);
        self.pty.resize(pty_process::Size::new(rows, columns)).unwrap();
    }

    /// Closes the window. The program must be one that draws again when it is resized.
    pub fn hang_up(&mut self) {
        self.display.is_closed.store(true, Ordering::SeqCst);
        self.resize(ROWS, COLUMNS + 1);
        super::eventually("the window to close", || self.reader.is_finished());
        self.pty = Arc::new(pty_process::blocking::open().unwrap().0);
    }

    /// All that was written to it, control sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.display.received.lock().unwrap()).into_owned()
    }

    pub fn screen(&self) -> String {
        self.display.emulator.lock().unwrap().screen().contents()
    }

    /// The screen with its colours and its modes.
    pub fn cells(&self) -> vt100::Screen {
        self.display.emulator.lock().unwrap().screen().clone()
    }

    /// The scrollback, and then the screen.
    pub fn history(&self) -> String {
        let (mut cells, mut rows) = (self.cells(), Vec::new());
        cells.set_scrollback(usize::MAX);
        for offset in (1..=cells.scrollback()).rev() {
            cells.set_scrollback(offset);
            rows.extend(cells.rows(0, u16::MAX).next());
        }
        cells.set_scrollback(0);
        rows.extend(cells.rows(0, u16::MAX));
        rows.join("\n")
    }

    /// Whether it edits lines and echoes them, as a shell expects to find it.
    pub fn is_as_found(&self) -> bool {
        let (modes, cells) = (tcgetattr(&*self.pty).unwrap().local_modes, self.cells());
        modes.contains(LocalModes::ICANON | LocalModes::ECHO)
            && !(cells.hide_cursor() || cells.bracketed_paste() || cells.alternate_screen())
    }

    /// Waits until the screen shows `text`, and returns the screen.
    #[track_caller]
    pub fn until_it_shows(&self, text: &str) -> String {
        let shown = patiently(|| Some(self.screen()).filter(|screen| screen.contains(text)));
        let Some(screen) = shown else { panic!("{text:?} never showed:\n{}", self.screen()) };
        screen
    }

    /// Waits until the screen no longer shows `text`.
    #[track_caller]
    pub fn until_it_hides(&self, text: &str) {
        let hidden = patiently(|| (!self.screen().contains(text)).then_some(()));
        assert!(hidden.is_some(), "{text:?} never went:\n{}", self.screen());
    }

    /// Waits for the program to exit with `code`, and returns the screen that it left.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> String {
        let status =
            patiently(|| self.child.try_wait().unwrap().filter(|_| self.reader.is_finished()));
        assert_eq!(status.and_then(|status| status.code()), Some(code), "{}", self.screen());
        self.screen()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
