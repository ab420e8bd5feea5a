//! The built-in `shell` agent: an ACP agent that runs each prompt as a shell command.
//!
//! It has no memory, so it can resume or fork any session.

mod command;

use std::io;
use std::os::fd::AsFd;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use self::command::{Event, Running};
use crate::limits;
use crate::lines::Lines;
use crate::rpc::{self, Incoming};

const ALLOW: &str = "allow";

pub async fn main() -> io::Result<()> {
    let stdin = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let stdout = pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?;
    let input = Lines::new(stdin, limits::PROMPT_LINE_BYTES);
    Shell { input, stdout, session: Value::Null, prompts: 0 }.serve().await
}

struct Shell {
    input: Lines<pipe::Receiver>,
    stdout: pipe::Sender,
    session: Value,
    prompts: u64,
}

/// How a prompt ended.
enum End {
    Done,
    /// It was denied or canceled.
    Canceled,
    Failed(String),
}

impl Shell {
    async fn serve(mut self) -> io::Result<()> {
        while let Some(message) = next(&mut self.input).await? {
            let Incoming::Request { id, method, params } = message else { continue };
            let reply = match method.as_str() {
                "initialize" => rpc::response(&id, initialize_result()),
                "session/new" | "session/fork" => {
                    rpc::response(&id, json!({ "sessionId": uuid::Uuid::new_v4().to_string() }))
                }
                "session/resume" => rpc::response(&id, json!({})),
                "session/prompt" => match self.prompt(&params).await? {
                    End::Done => rpc::response(&id, json!({ "stopReason": "end_turn" })),
                    End::Canceled => rpc::response(&id, json!({ "stopReason": "cancelled" })),
                    End::Failed(why) => rpc::error(&id, rpc::INTERNAL_ERROR, &why),
                },
                _ => rpc::error(&id, rpc::METHOD_NOT_FOUND, "Method not found"),
            };
            self.stdout.write_all(&reply).await?;
        }
        Ok(())
    }

    async fn prompt(&mut self, params: &Value) -> io::Result<End> {
        // A preamble comes before the prompt's own text, and is no command.
        let blocks = params["prompt"].as_array().into_iter().flatten();
        let Some(command) = blocks.filter_map(|block| block["text"].as_str()).next_back() else {
            return Ok(End::Failed("the prompt holds no command".into()));
        };
        self.session = params["sessionId"].clone();
        self.prompts += 1;
        let tool = json!({
            "toolCallId": self.tool_call(),
            "title": command.trim(),
            "kind": "execute",
            "rawInput": { "command": command },
        });
        self.update("tool_call", tool.clone()).await?;
        let end = if self.ask(tool).await? { self.run(command).await? } else { End::Canceled };
        self.set_status(if matches!(end, End::Done) { "completed" } else { "failed" }).await?;
        Ok(end)
    }

    async fn ask(&mut self, tool: Value) -> io::Result<bool> {
        let options = json!([
            { "optionId": ALLOW, "name": "Run it", "kind": "allow_once" },
            { "optionId": "deny", "name": "Don't run it", "kind": "reject_once" },
        ]);
        let params = json!({ "sessionId": self.session, "toolCall": tool, "options": options });
        self.stdout
            .write_all(&rpc::request(self.prompts, "session/request_permission", params))
            .await?;
        loop {
            match next(&mut self.input).await? {
                Some(Incoming::Response { id, result }) if id == self.prompts => {
                    return Ok(result.is_ok_and(|reply| reply["outcome"]["optionId"] == ALLOW));
                }
                message if self.interrupts(message.as_ref()).await? => return Ok(false),
                _ => {}
            }
        }
    }

    async fn run(&mut self, command: &str) -> io::Result<End> {
        let mut running = match Running::start(command) {
            Ok(running) => running,
            Err(error) => return Ok(End::Failed(format!("the command could not be run: {error}"))),
        };
        self.set_status("in_progress").await?;
        loop {
            tokio::select! {
                event = running.next() => match event? {
                    Event::Output(text) => {
                        let chunk = json!({ "content": { "type": "text", "text": text } });
                        self.update("agent_message_chunk", chunk).await?;
                    }
                    Event::Ended(exit) => {
                        running.discard_output();
                        return Ok(match exit.status {
                            Some(0) => End::Done,
                            _ => End::Failed(format!("the command {exit}")),
                        });
                    }
                },
                message = next(&mut self.input) => if self.interrupts(message?.as_ref()).await? {
                    running.kill().await?;
                    return Ok(End::Canceled);
                },
            }
        }
    }

    /// Whether `message`, which came during a prompt, ends that prompt. The end of stdin does.
    async fn interrupts(&mut self, message: Option<&Incoming>) -> io::Result<bool> {
        match message {
            None => Ok(true),
            Some(Incoming::Notification { method, .. }) => Ok(method == "session/cancel"),
            Some(Incoming::Response { .. }) => Ok(false),
            Some(Incoming::Request { id, .. }) => {
                let busy = rpc::error(id, rpc::INTERNAL_ERROR, "a command is still running");
                self.stdout.write_all(&busy).await.map(|()| false)
            }
        }
    }

    fn tool_call(&self) -> String {
        format!("command-{}", self.prompts)
    }

    async fn set_status(&mut self, status: &str) -> io::Result<()> {
        self.update("tool_call_update", json!({ "toolCallId": self.tool_call(), "status": status }))
            .await
    }

    async fn update(&mut self, kind: &str, mut update: Value) -> io::Result<()> {
        update["sessionUpdate"] = kind.into();
        let params = json!({ "sessionId": self.session, "update": update });
        self.stdout.write_all(&rpc::notification("session/update", params)).await
    }
}

async fn next(input: &mut Lines<pipe::Receiver>) -> io::Result<Option<Incoming>> {
    while let Some(line) = input.next().await? {
        if let Some(message) = Incoming::parse(&String::from_utf8_lossy(line)) {
            return Ok(Some(message));
        }
    }
    Ok(None)
}

fn initialize_result() -> Value {
    json!({
        "protocolVersion": rpc::ACP_VERSION,
        "agentInfo": { "name": "downbeat-shell", "version": env!("CARGO_PKG_VERSION") },
        "agentCapabilities": {
            // So that an attachment never arrives as text, which would be taken for the command.
            "promptCapabilities": { "embeddedContext": true },
            "sessionCapabilities": { "resume": {}, "fork": {} },
        },
    })
}
