//! A terminal with a program on it, seen as a person would see it.

use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use pty_process::blocking::Pty;
use rustix::termios::{LocalModes, tcgetattr};

use super::patiently;

const ROWS: u16 = 60;
const COLUMNS: u16 = 100;

pub struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    received: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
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
        let (pty, received) = (Arc::new(pty), Arc::<Mutex<Vec<u8>>>::default());
        let (source, sink) = (pty.clone(), received.clone());
        let reader = thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = (&*source).read(&mut bytes) {
                sink.lock().unwrap().extend(&bytes[..count]);
            }
        });
        Self { pty, child, received, reader }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// All that was written to it, control sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.received.lock().unwrap()).into_owned()
    }

    pub fn screen(&self) -> String {
        let mut emulator = vt100::Parser::new(ROWS, COLUMNS, 0);
        emulator.process(&self.received.lock().unwrap());
        emulator.screen().contents()
    }

    /// Whether it edits lines and echoes them, as a shell expects to find it.
    pub fn is_as_found(&self) -> bool {
        tcgetattr(&*self.pty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    /// Waits until the screen shows `text`, and returns the screen.
    #[track_caller]
    pub fn until_it_shows(&self, text: &str) -> String {
        let shown = patiently(|| Some(self.screen()).filter(|screen| screen.contains(text)));
        let Some(screen) = shown else { panic!("{text:?} never showed:\n{}", self.screen()) };
        screen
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
