//! Takes the messages of `_session/steering`, as `--steering` says.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::options::Steering;
use crate::peer::{self, Error};
use crate::{Entry, lock, string};

/// The file that `--steering slow` waits for.
const GO: &str = "take-steering";

impl Agent {
    /// Replies to the request `id`, and only then hands its message to `[[steered]]`.
    pub fn steer(&self, id: &Value, params: &Value) {
        let text = string(&params["prompt"][0]["text"]);
        self.log(Entry::Steering { text: text.clone() });
        let outcome = |outcome: &str| peer::reply(id, Ok(json!({ "outcome": outcome })));
        match self.options.steering {
            Steering::None => {
                return peer::reply(id, Err(Error::new(Error::NO_METHOD, "Method not found")));
            }
            Steering::Refuse => return outcome("promptRequired"),
            Steering::Exit => std::process::exit(1),
            Steering::Slow => {
                while !Path::new(GO).exists() {
                    std::thread::sleep(Duration::from_millis(5));
                }
            }
            Steering::Take => {}
        }
        outcome("injected");
        lock(&self.steering).push_back(text);
    }
}
