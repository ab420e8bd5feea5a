//! Reads the client's messages, and gives each request a thread.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::log::History;
use crate::options::{Options, Restore, Steering};
use crate::peer::{self, Error, Questions};
use crate::session::Session;
use crate::turn::{Turn, form_reply};
use crate::{Entry, Log, items, lock, mcp, script, string};

/// One process serves one session at a time.
pub struct Agent {
    pub options: Options,
    pub session: Mutex<Session>,
    pub questions: Questions,
    /// The messages that it has taken, and that no `[[steered]]` has said yet.
    pub steering: Mutex<VecDeque<String>>,
    pub mcp: Mutex<Option<mcp::Client>>,
    /// The cancel flag of the latest turn of each session, sub-agents' too.
    canceled: Mutex<HashMap<String, Arc<AtomicBool>>>,
}

impl Agent {
    pub fn new(options: Options) -> Arc<Self> {
        let (session, questions, mcp, canceled) = Default::default();
        Arc::new(Self { options, session, questions, steering: Mutex::default(), mcp, canceled })
    }

    pub fn serve(self: Arc<Self>) {
        self.log(Entry::Start { pid: std::process::id() });
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(message) => self.receive(message),
                Err(error) => eprintln!("the client sent a line that is not JSON: {error}"),
            }
        }
        if self.options.ignore_eof {
            loop {
                thread::park();
            }
        }
    }

    pub fn log(&self, entry: Entry) {
        if let Some(Err(error)) = self.log_file().map(|log| log.append(&entry)) {
            eprintln!("cannot write the log: {error}");
        }
    }

    /// A new cancel flag for `session`.
    pub fn watch_for_cancel(&self, session: &str) -> Arc<AtomicBool> {
        let flag = Arc::default();
        lock(&self.canceled).insert(session.to_owned(), Arc::clone(&flag));
        flag
    }

    fn log_file(&self) -> Option<Log> {
        self.options.log.as_ref().map(Log::new)
    }

    fn receive(self: &Arc<Self>, message: Value) {
        let (id, params) = (message["id"].clone(), &message["params"]);
        match message["method"].as_str() {
            None => self.on_answer(&id, &message["result"]),
            Some("session/cancel") => {
                let session = string(&params["sessionId"]);
                self.log(Entry::Cancel { session: session.clone() });
                if let Some(flag) = lock(&self.canceled).get(&session) {
                    flag.store(true, Ordering::Relaxed);
                }
            }
            Some("session/prompt") => self.on_prompt(id, params),
            Some("_session/steering") => {
                let agent = Arc::clone(self);
                thread::spawn(move || agent.steer(&id, &message["params"]));
            }
            Some(_) if id.is_null() => {}
            Some(_) => {
                let agent = Arc::clone(self);
                thread::spawn(move || {
                    peer::reply(&id, agent.answer(&string(&message["method"]), &message["params"]));
                });
            }
        }
    }

    fn on_answer(&self, id: &Value, result: &Value) {
        let Some((title, waiter)) = self.questions.find(id) else { return };
        let choice = match result.get("action") {
            Some(_) => form_reply(result),
            None => result["outcome"]["optionId"].as_str().unwrap_or("cancelled").to_owned(),
        };
        self.log(Entry::Answer { title, choice: choice.clone() });
        // A turn that was canceled no longer waits.
        waiter.send(choice).ok();
    }

    fn on_prompt(self: &Arc<Self>, id: Value, params: &Value) {
        let mut others: Vec<Value> = items(&params["prompt"]).cloned().collect();
        // What comes before the last text is a preamble, which may quote old directives.
        let last = others.iter().rposition(|block| block["type"] == "text");
        let text = last.map(|last| string(&others.remove(last)["text"])).unwrap_or_default();
        lock(&self.session).prompts += 1;
        let Session { mode, model, .. } = lock(&self.session).clone();
        let session = string(&params["sessionId"]);
        // Made before the next line is read, since that may be its cancel.
        let turn = Turn::for_prompt(self, &session, id);
        self.log(Entry::Prompt { session, text: text.clone(), others, mode, model });
        let is_plain = script::directives(&text).is_empty();
        let script = if is_plain { self.options.default.clone() } else { text };
        thread::spawn(move || turn.play(&script));
    }

    fn answer(self: &Arc<Self>, method: &str, params: &Value) -> Result<Value, Error> {
        match method {
            "initialize" => {
                Turn::prelude(self, &self.options.on_start)?;
                Ok(self.about())
            }
            "authenticate" if let Some(file) = &self.options.login => {
                std::fs::write(file, string(&params["methodId"]))
                    .map_err(|error| Error::new(Error::INTERNAL, error.to_string()))?;
                Ok(json!({}))
            }
            "session/new" => self.open(method, params),
            "session/load" if self.offers(Restore::Load) => self.open(method, params),
            "session/resume" if self.offers(Restore::Resume) => self.open(method, params),
            "session/fork" if self.offers(Restore::Fork) => self.open(method, params),
            "session/list" if self.offers(Restore::List) => Ok(self.list(params)),
            "session/set_mode" => self.set("mode", &params["modeId"]),
            "session/set_model" => self.set("model", &params["modelId"]),
            "session/set_config_option" => self.set(&string(&params["configId"]), &params["value"]),
            _ => Err(Error::new(Error::NO_METHOD, "Method not found")),
        }
    }

    fn offers(&self, way: Restore) -> bool {
        self.options.restore.contains(&way)
    }

    fn about(&self) -> Value {
        let offer = |way| self.offers(way).then(|| json!({}));
        let rich = !self.options.text_only;
        let token =
            self.options.login.as_ref().map(|_| json!({ "id": "token", "name": "A token" }));
        json!({
            "protocolVersion": 1,
            "authMethods": Vec::from_iter(token),
            "_meta": { "steering": { "supported": self.options.steering != Steering::None } },
            "agentInfo": { "name": self.options.name, "version": "1" },
            "agentCapabilities": {
                "loadSession": self.offers(Restore::Load),
                "mcpCapabilities": { "http": self.options.http_mcp },
                "promptCapabilities": { "image": rich, "embeddedContext": rich },
                "sessionCapabilities": {
                    "resume": offer(Restore::Resume),
                    "fork": offer(Restore::Fork),
                    "list": offer(Restore::List),
                },
            },
        })
    }

    fn open(self: &Arc<Self>, method: &str, params: &Value) -> Result<Value, Error> {
        Turn::prelude(self, &self.options.on_session)?;
        let earlier = params["sessionId"].as_str().map(str::to_owned);
        let History { prompts, cost } = match (&earlier, self.log_file()) {
            (Some(earlier), Some(log)) => {
                log.history(earlier).ok_or(Error::new(Error::NOT_FOUND, "no such session"))?
            }
            _ => History::default(),
        };
        let (id, source) = match earlier {
            Some(earlier) if method != "session/fork" => (earlier, None),
            source => (uuid::Uuid::new_v4().to_string(), source),
        };
        for prompt in &prompts {
            peer::chunk(&id, "user_message_chunk", prompt);
            peer::chunk(&id, "agent_message_chunk", "replayed");
        }
        let mcp_servers = params["mcpServers"].clone();
        let session =
            Session { id, prompts: prompts.len(), cost, mcp_servers, ..Session::default() };
        let mut reply = session.settings(self.options.settings);
        reply["sessionId"] = session.id.clone().into();
        let Session { id, mcp_servers, .. } = session.clone();
        self.log(Entry::Session { method: method.into(), session: id, source, mcp_servers });
        *lock(&self.session) = session;
        Ok(reply)
    }

    /// One session on each page, oldest first.
    fn list(&self, params: &Value) -> Value {
        let sessions = self.log_file().map(|log| log.sessions()).unwrap_or_default();
        let index = string(&params["cursor"]).parse().unwrap_or(0);
        let Some((id, title)) = sessions.get(index) else { return json!({ "sessions": [] }) };
        let time = format!("2026-01-01T00:00:{:02}Z", index.min(59));
        let session = json!({ "sessionId": id, "title": title, "updatedAt": time });
        json!({ "sessions": [session], "nextCursor": (index + 1).to_string() })
    }

    fn set(&self, setting: &str, value: &Value) -> Result<Value, Error> {
        let mut session = lock(&self.session);
        session.set(setting, &string(value))?;
        self.log(Entry::Set { setting: setting.into(), value: string(value) });
        Ok(session.settings(self.options.settings))
    }
}
