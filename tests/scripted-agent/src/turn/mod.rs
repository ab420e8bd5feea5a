//! Follows one script, and ends its turn.

mod directives;
mod talk;
mod tools;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use serde_json::{Value, json};

pub use self::talk::form_reply;
use crate::agent::Agent;
use crate::peer::{self, Error};
use crate::script;

const POLL: Duration = Duration::from_millis(5);

pub struct Turn {
    agent: Arc<Agent>,
    session: String,
    /// Who is told of its end. Nobody, once that is done.
    caller: Option<Caller>,
    /// Its own flag, and those of the turns above it.
    canceled: Vec<Arc<AtomicBool>>,
    on_cancel: OnCancel,
    /// The tool calls that `[[tool]]` opened.
    open_tools: Vec<String>,
    tokens: Option<Value>,
}

enum Caller {
    Prompt(Value),
    /// The session that this is a sub-agent of.
    Parent(String),
}

#[derive(Clone, Copy, PartialEq)]
enum OnCancel {
    Confirm(Duration),
    Ignore,
    Error,
    Finish,
}

/// Why a script was not followed to its end.
enum Halt {
    Canceled,
    Stop(String),
    Error(Error),
}

type Step<T = ()> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Error::script(error).into()
    }
}

impl From<serde_json::Error> for Halt {
    fn from(error: serde_json::Error) -> Self {
        Error::script(error).into()
    }
}

impl Turn {
    pub fn for_prompt(agent: &Arc<Agent>, session: &str, request: Value) -> Self {
        Self::new(agent, session, Some(Caller::Prompt(request)))
    }

    /// Follows a script that belongs to no prompt.
    pub fn prelude(agent: &Arc<Agent>, script: &str) -> Result<(), Error> {
        match Self::new(agent, "", None).follow(script) {
            Err(Halt::Error(error)) => Err(error),
            _ => Ok(()),
        }
    }

    fn new(agent: &Arc<Agent>, session: &str, caller: Option<Caller>) -> Self {
        Self {
            agent: Arc::clone(agent),
            session: session.to_owned(),
            caller,
            canceled: vec![agent.watch_for_cancel(session)],
            on_cancel: OnCancel::Confirm(Duration::ZERO),
            open_tools: Vec::new(),
            tokens: None,
        }
    }

    pub fn play(mut self, script: &str) {
        let end = match (self.follow(script), self.on_cancel) {
            (Ok(()), _) | (Err(Halt::Canceled), OnCancel::Finish | OnCancel::Ignore) => {
                Ok("end_turn".into())
            }
            (Err(Halt::Canceled), OnCancel::Confirm(delay)) => {
                thread::sleep(delay);
                Ok("cancelled".into())
            }
            (Err(Halt::Canceled), OnCancel::Error) => Err(Error::new(Error::INTERNAL, "aborted")),
            (Err(Halt::Stop(reason)), _) => Ok(reason),
            (Err(Halt::Error(error)), _) => Err(error),
        };
        self.end(end);
    }

    /// A cancel takes effect only where the script waits, so all before that is sure to happen.
    fn follow(&mut self, script: &str) -> Step {
        script::directives(script).into_iter().try_for_each(|(verb, rest)| self.obey(verb, rest))
    }

    fn end(&mut self, end: Result<String, Error>) {
        let end = end.map(|reason| json!({ "stopReason": reason, "usage": self.tokens }));
        match self.caller.take() {
            Some(Caller::Prompt(request)) => peer::reply(&request, end),
            Some(Caller::Parent(parent)) => {
                let failed =
                    |error: Error| json!({ "stopReason": "error", "error": error.to_json() });
                let mut state = end.unwrap_or_else(failed);
                state["state"] = "idle".into();
                let update = json!({ "sessionId": self.session, "state": state });
                peer::update(&parent, "subagent_update", update);
            }
            None => {}
        }
    }

    /// Announces a sub-agent, and has it follow `script` on a thread of its own.
    fn start_subagent(&self, argument: &str, can_cancel: bool) -> thread::JoinHandle<()> {
        let (name, script) = script::first_word(argument);
        let mut child = Self::new(&self.agent, name, Some(Caller::Parent(self.session.clone())));
        child.canceled.extend(self.canceled.iter().cloned());
        let update = json!({
            "sessionId": name,
            "title": name,
            "state": { "state": "running" },
            "capabilities": { "cancel": can_cancel.then(|| json!({})) },
        });
        self.update("subagent_update", update);
        let script = script.to_owned();
        thread::spawn(move || child.play(&script))
    }

    fn check_cancel(&self) -> Step {
        let canceled = self.canceled.iter().any(|flag| flag.load(Ordering::Relaxed));
        if canceled && self.on_cancel != OnCancel::Ignore { Err(Halt::Canceled) } else { Ok(()) }
    }

    fn wait_until(&self, mut holds: impl FnMut() -> bool) -> Step {
        while !holds() {
            self.check_cancel()?;
            thread::sleep(POLL);
        }
        self.check_cancel()
    }

    fn sleep(&self, millis: u64) -> Step {
        let start = Instant::now();
        self.wait_until(|| start.elapsed() >= Duration::from_millis(millis))
    }

    /// The next value, or `None` if no more will come.
    fn receive<T>(&self, values: &mpsc::Receiver<T>) -> Step<Option<T>> {
        loop {
            let received = values.recv_timeout(POLL);
            self.check_cancel()?;
            if !matches!(received, Err(mpsc::RecvTimeoutError::Timeout)) {
                return Ok(received.ok());
            }
        }
    }

    fn update(&self, kind: &str, update: Value) {
        peer::update(&self.session, kind, update);
    }

    fn say(&self, text: &str) {
        peer::chunk(&self.session, "agent_message_chunk", text);
    }
}
