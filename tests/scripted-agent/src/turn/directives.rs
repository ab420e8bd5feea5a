//! What each directive does. The README lists them in the same order.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};
use serde_json::{Value, json};

use super::{Halt, OnCancel, Step, Turn};
use crate::peer::{self, Error};
use crate::script::{first_word, number, number_or_zero, size};
use crate::{Entry, lock};

const PIECE_BYTES: usize = 64 << 10;

impl Turn {
    pub(super) fn obey(&mut self, verb: &str, argument: &str) -> Step {
        let (first, rest) = first_word(argument);
        match verb {
            "say" => self.say(argument),
            "think" => peer::chunk(&self.session, "agent_thought_chunk", argument),
            "stream" => self.stream(number(first)?, number_or_zero(rest)?)?,
            "flood" => self.in_pieces(size(argument)?, |piece| self.say(piece))?,
            "big" => self.say(&"x".repeat(size(argument)?)),
            "count" => self.say(&format!("count={}", lock(&self.agent.session).prompts)),
            "settings" => {
                let session = lock(&self.agent.session).clone();
                self.say(&format!("mode={} model={}", session.mode, session.model));
            }
            "options" => {
                let session = lock(&self.agent.session).clone();
                self.say(&format!("thinking={} fast={}", session.thinking, session.fast));
            }
            "set" => {
                lock(&self.agent.session).set(first, rest)?;
                let settings = lock(&self.agent.session).settings(self.agent.options.settings);
                self.update("config_option_update", settings);
            }
            "env" => self.say(&std::env::var(argument).unwrap_or_else(|_| "unset".into())),
            "cwd" => self.say(&std::env::current_dir()?.to_string_lossy()),
            "plan" => self.plan(argument),
            "usage" => self.usage(argument)?,
            "mode" => self.enter_mode(argument)?,
            "update" => {
                let update: Value = serde_json::from_str(argument)?;
                let params = json!({ "sessionId": self.session, "update": update });
                peer::notify("session/update", params);
            }
            "claude" => {
                let message: Value = serde_json::from_str(argument)?;
                peer::notify(
                    "_claude/sdkMessage",
                    json!({ "sessionId": self.session, "message": message }),
                );
            }
            "tokens" => self.tokens = Some(serde_json::from_str(argument)?),

            "ask" => self.ask_to_run(argument)?,
            "ask-tool" => self.ask(vec![serde_json::from_str(argument)?]).map(drop)?,
            "ask-plan" => self.ask_about_plan(argument)?,
            "ask-until" => self.ask_until(first, rest)?,
            "form" => self.ask_form(argument)?,
            "run" => self.run(argument)?,
            "spawn" => self.spawn(argument)?,
            "tool" => self.open_tools.push(self.open_tool(json!({ "title": argument }))),
            "tool-end" => {
                let id = self.open_tools.pop().ok_or(Error::script("no tool call is open"))?;
                self.update_tool(&id, "completed", argument);
            }
            "edit" => self.edit(argument)?,
            "mcp" => self.call_mcp_tool(first, rest)?,
            "mcp-tools" => self.list_mcp_tools()?,
            "subagent" | "bound-subagent" => {
                let child = self.start_subagent(argument, verb == "subagent");
                child.join().map_err(|_| Error::script("a sub-agent panicked"))?;
                self.check_cancel()?;
            }
            "background-subagent" => drop(self.start_subagent(argument, true)),

            "sleep" => self.sleep(number(argument)?)?,
            "wait" => self.wait_until(|| Path::new(argument).exists())?,
            "hang" => self.wait_until(|| false)?,
            "steered" => self.await_steering()?,
            "touch" => std::fs::write(argument, "")?,
            "on-cancel" => self.on_cancel = on_cancel(first, rest)?,
            "end" => self.end(Ok("end_turn".into())),
            "stop" => return Err(Halt::Stop(argument.into())),
            "error" => {
                let coded = first.parse().map(|code| Error::new(code, rest));
                return Err(coded.unwrap_or_else(|_| Error::new(Error::INTERNAL, argument)).into());
            }
            "error-json" => return Err(Error::from_json(&serde_json::from_str(argument)?).into()),
            "exit" => std::process::exit(number(argument)?),
            "kill" => kill_process(getpid(), Signal::KILL).map_err(io::Error::from)?,
            "forget" => self.agent.log(Entry::Forget { session: self.session.clone() }),

            "noise" => peer::write(format!("{argument}\n").as_bytes()),
            "stderr" => eprintln!("{argument}"),
            "stderr-flood" => self.in_pieces(size(argument)?, |piece| eprint!("{piece}"))?,
            "invalid-utf8" => {
                io::stderr().write_all(b"bad \xFF\xFE bytes\n")?;
                peer::write(b"bad \xFF\xFE bytes\n");
            }
            "endless-line" => self.in_pieces(usize::MAX, |piece| peer::write(piece.as_bytes()))?,
            _ => return Err(Error::script(format!("there is no directive {verb:?}")).into()),
        }
        Ok(())
    }

    fn stream(&self, count: u64, pause_millis: u64) -> Step {
        (0..count).try_for_each(|number| {
            self.say(&format!("{number} "));
            self.sleep(pause_millis)
        })
    }

    fn in_pieces(&self, bytes: usize, write: impl Fn(&str)) -> Step {
        let piece = "x".repeat(PIECE_BYTES);
        (0..bytes).step_by(PIECE_BYTES).try_for_each(|done| {
            write(&piece[..PIECE_BYTES.min(bytes - done)]);
            self.check_cancel()
        })
    }

    fn plan(&self, steps: &str) {
        let entry = |step| json!({ "content": step, "priority": "medium", "status": "pending" });
        self.update("plan", json!({ "entries": Vec::from_iter(steps.split(" | ").map(entry)) }));
    }

    fn usage(&mut self, argument: &str) -> Step {
        let (input, rest) = first_word(argument);
        let (output, cost) = first_word(rest);
        let (input, output) = (number::<u64>(input)?, number::<u64>(output)?);
        let used = input + output;
        self.tokens =
            Some(json!({ "inputTokens": input, "outputTokens": output, "totalTokens": used }));
        let mut session = lock(&self.agent.session);
        session.cost += number::<f64>(cost)?;
        self.agent.log(Entry::Cost { session: session.id.clone(), total: session.cost });
        let cost = json!({ "amount": session.cost, "currency": "USD" });
        self.update("usage_update", json!({ "used": used, "size": 200_000, "cost": cost }));
        Ok(())
    }

    pub(super) fn enter_mode(&self, mode: &str) -> Step {
        lock(&self.agent.session).set("mode", mode)?;
        self.update("current_mode_update", json!({ "currentModeId": mode }));
        Ok(())
    }
}

fn on_cancel(how: &str, millis: &str) -> Result<OnCancel, Error> {
    match how {
        "confirm" => Ok(OnCancel::Confirm(Duration::from_millis(number_or_zero(millis)?))),
        "ignore" => Ok(OnCancel::Ignore),
        "error" => Ok(OnCancel::Error),
        "finish" => Ok(OnCancel::Finish),
        _ => Err(Error::script(format!("{how:?} is no way to take a cancel"))),
    }
}
