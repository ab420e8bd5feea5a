//! A scratch home with the built `downbeat`, and ways to watch and to break what runs there.

mod command;
pub mod http;
pub mod process;
mod project;
mod terminal;
mod world;

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::command::{Ran, Running};
pub use self::terminal::Terminal;
pub use self::world::World;

/// Long enough for a loaded machine. Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// The program that `target` picks. Cargo builds no other package's for a test, so it is asked to.
pub fn built(target: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    let built = cargo.args(["build", "--message-format=json"]).args(target.split(' '));
    let built = built.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>();
    messages.flatten().find_map(|message| message["executable"].as_str().map(Into::into)).unwrap()
}

/// What `look` finds, once it does.
#[track_caller]
pub fn found<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(found) = patiently(look) else { panic!("gave up waiting for {what}") };
    found
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    found(what, || holds().then_some(()));
}

fn patiently<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = look() {
            return Some(found);
        }
        std::thread::sleep(
            (start.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(200)),
        );
    }
    None
}

#[track_caller]
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no array"))
}

/// The field `name` of each object, as text; `null` is `"null"`.
pub fn each(objects: &[Value], name: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    objects.iter().map(|object| text(&object[name])).collect()
}

/// The events of one `type`.
pub fn of_type(events: &[Value], name: &str) -> Vec<Value> {
    events.iter().filter(|event| event["type"] == name).cloned().collect()
}

/// The answer that `events` spell out.
pub fn answer_in(events: &[Value]) -> String {
    each(&of_type(events, "text"), "text").concat()
}

/// What `[[stream count]]` says.
pub fn streamed(count: usize) -> String {
    (0..count).map(|number| format!("{number} ")).collect()
}
