//! MCP servers, as ACP gives them to an agent.

use downbeat_ports::{Environment, McpServer};
use serde_json::{Value, json};

/// `server` for an agent with these `capabilities`, or a note for the user on why it is left out.
pub fn server(server: &McpServer, capabilities: &Value) -> Result<Value, String> {
    let name = &server.name;
    let left_out = |why: &str| Err(format!("The MCP server {name:?} is left out: {why}."));
    let transport = if server.sse { "sse" } else { "http" };
    match (server.command.split_first(), &server.url) {
        (Some((command, args)), None) => Ok(json!({
            "name": name, "command": command, "args": args, "env": pairs(&server.environment),
        })),
        (None, Some(url)) if capabilities["mcpCapabilities"][transport] == true => Ok(json!({
            "type": transport, "name": name, "url": url, "headers": pairs(&server.headers),
        })),
        (None, Some(_)) => {
            left_out(&format!("the agent takes none over {}", transport.to_uppercase()))
        }
        (None, None) | (Some(_), Some(_)) => left_out("it needs either a command or a URL"),
    }
}

fn pairs(values: &Environment) -> Vec<Value> {
    values.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect()
}
