//! The directives that make tool calls and ask permission.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use super::{Step, Turn};
use crate::peer::{self, Error};
use crate::{Entry, items, lock, mcp, string};

/// A request for permission that has been sent.
struct Asked {
    request: u64,
    tool: String,
    title: String,
    choice: mpsc::Receiver<String>,
}

impl Turn {
    /// Announces a running call with the fields of `tool`, and returns its id.
    pub(super) fn open_tool(&self, mut tool: Value) -> String {
        let id = uuid::Uuid::new_v4().to_string();
        tool["toolCallId"] = id.clone().into();
        if tool["status"].is_null() {
            tool["status"] = "in_progress".into();
        }
        self.update("tool_call", tool);
        id
    }

    /// Sets the status of a call, and all of its output so far.
    pub(super) fn update_tool(&self, id: &str, status: &str, output: &str) {
        let content = json!([{ "type": "content", "content": { "type": "text", "text": output } }]);
        let update = json!({ "toolCallId": id, "status": status, "content": content });
        self.update("tool_call_update", update);
    }

    pub(super) fn ask_to_run(&self, commands: &str) -> Step {
        self.ask(commands.split(" & ").map(execute).collect()).map(drop)
    }

    pub(super) fn ask_about_plan(&self, plan: &str) -> Step {
        let tool = json!({ "title": plan, "kind": "switch_mode", "rawInput": { "plan": plan } });
        if self.ask(vec![tool])? { self.enter_mode("default") } else { Ok(()) }
    }

    pub(super) fn ask_until(&self, file: &str, command: &str) -> Step {
        let asked = self.request_permission(execute(command))?;
        self.wait_until(|| Path::new(file).exists())?;
        peer::notify("$/cancel_request", json!({ "requestId": asked.request }));
        self.update_tool(&asked.tool, "failed", "");
        Ok(())
    }

    /// Asks about all `tools` at once, says each answer, and returns whether all were allowed.
    pub(super) fn ask(&self, tools: Vec<Value>) -> Step<bool> {
        let asked = tools.into_iter().map(|tool| self.request_permission(tool));
        let mut all_allowed = true;
        for Asked { tool, title, choice, .. } in asked.collect::<Step<Vec<_>>>()? {
            let choice = self.receive(&choice)?.unwrap_or_default();
            let allowed = matches!(choice.as_str(), "yes" | "always");
            self.update_tool(&tool, if allowed { "completed" } else { "failed" }, "");
            self.say(&format!("{title}: {choice}\n"));
            all_allowed &= allowed;
        }
        Ok(all_allowed)
    }

    fn request_permission(&self, mut tool: Value) -> Step<Asked> {
        let title = tool["title"].as_str().ok_or(Error::script("a tool needs a title"))?.to_owned();
        tool["status"] = "pending".into();
        let id = self.open_tool(tool.clone());
        tool["toolCallId"] = id.clone().into();
        // The widest comes first, so that a client which picks by position is found out.
        let options = json!([
            { "optionId": "always", "name": "Always allow", "kind": "allow_always" },
            { "optionId": "no", "name": "Reject", "kind": "reject_once" },
            { "optionId": "yes", "name": "Allow", "kind": "allow_once" },
        ]);
        let params = json!({ "sessionId": self.session, "toolCall": tool, "options": options });
        let (request, choice) = self.agent.questions.ask(&title, params);
        Ok(Asked { request, tool: id, title, choice })
    }

    /// A cancel leaves the command running, as some real agents do.
    pub(super) fn run(&self, command: &str) -> Step {
        let id = self.open_tool(execute(command));
        let mut shell = self.shell(command, Stdio::piped())?;
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let stdout = shell.stdout.take().map(BufReader::new);
            for line in stdout.into_iter().flat_map(BufRead::lines).map_while(Result::ok) {
                sender.send(Ok(line)).ok();
            }
            sender.send(Err(shell.wait().is_ok_and(|status| status.success()))).ok();
        });
        let mut output = String::new();
        while let Some(news) = self.receive(&lines)? {
            let status = match news {
                Ok(line) => {
                    output += &(line + "\n");
                    "in_progress"
                }
                Err(true) => "completed",
                Err(false) => "failed",
            };
            self.update_tool(&id, status, &output);
        }
        Ok(())
    }

    pub(super) fn spawn(&self, command: &str) -> Step {
        let mut shell = self.shell(command, Stdio::null())?;
        thread::spawn(move || shell.wait());
        Ok(())
    }

    fn shell(&self, command: &str, stdout: Stdio) -> io::Result<Child> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).process_group(0);
        let shell = shell.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::null()).spawn()?;
        self.agent.log(Entry::Command { command: command.into(), pid: shell.id() });
        Ok(shell)
    }

    pub(super) fn edit(&self, argument: &str) -> Step {
        let words = shlex::split(argument).unwrap_or_default();
        let [path, old, new] = words.as_slice() else {
            return Err(Error::script("an edit takes a path, the old text and the new").into());
        };
        let path = std::path::absolute(path)?;
        let tool = json!({
            "title": format!("Edit {}", words[0]),
            "kind": "edit",
            "locations": [{ "path": path }],
            "content": [{ "type": "diff", "path": path, "oldText": old, "newText": new }],
        });
        if self.ask(vec![tool])? {
            std::fs::write(path, new)?;
        }
        Ok(())
    }

    pub(super) fn call_mcp_tool(&self, name: &str, arguments: &str) -> Step {
        let arguments: Value =
            serde_json::from_str(if arguments.is_empty() { "{}" } else { arguments })?;
        let id = self.open_tool(json!({ "title": name, "kind": "other", "rawInput": arguments }));
        let reply = self.mcp("tools/call", json!({ "name": name, "arguments": arguments }))?;
        let (result, error) = (&reply["result"], &reply["error"]);
        let texts = items(&result["content"]).map(|block| &block["text"]);
        let text: String = texts.chain([&error["message"]]).map(string).collect();
        let failed = result["isError"] == true || !error.is_null();
        self.update_tool(&id, if failed { "failed" } else { "completed" }, &text);
        self.say(&if failed { format!("error: {text}") } else { text });
        Ok(())
    }

    pub(super) fn list_mcp_tools(&self) -> Step {
        let reply = self.mcp("tools/list", json!({}))?;
        let names = items(&reply["result"]["tools"]).map(|tool| string(&tool["name"]));
        self.say(&Vec::from_iter(names).join(" "));
        Ok(())
    }

    /// Asks the session's first MCP server, which is started when it is first needed.
    fn mcp(&self, method: &str, params: Value) -> Step<Value> {
        let reply = match &mut *lock(&self.agent.mcp) {
            Some(client) => client.request(method, params)?,
            none => none.insert(self.start_mcp_server()?).request(method, params)?,
        };
        Ok(self.receive(&reply)?.ok_or(Error::new(Error::INTERNAL, "the MCP server ended"))?)
    }

    fn start_mcp_server(&self) -> Step<mcp::Client> {
        let entry = lock(&self.agent.session).mcp_servers.get(0).cloned();
        let entry = entry.ok_or(Error::new(Error::INTERNAL, "no MCP server was given"))?;
        let client = mcp::Client::start(&entry)?;
        let (command, pid) = (string(&entry["command"]), client.server.id());
        self.agent.log(Entry::Command { command, pid });
        Ok(client)
    }
}

fn execute(command: &str) -> Value {
    json!({ "title": command, "kind": "execute", "rawInput": { "command": command } })
}
