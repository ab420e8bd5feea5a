//! The editor's MCP servers.

use downbeat_api::McpServerSpec;
use serde_json::{Value, json};

use crate::acp;

/// One server as the daemon takes it, or a note for the person on why it is left out.
pub fn server(mut sent: Value) -> Result<McpServerSpec, String> {
    let name = sent["name"].clone();
    let left_out = |why: &str| format!("The MCP server {name} is left out: {why}.");
    // ACP requires these lists, but some editors drop an empty one.
    if let Some(fields) = sent.as_object_mut() {
        for list in ["args", "env", "headers"] {
            fields.entry(list).or_insert(json!([]));
        }
    }
    let mut spec = McpServerSpec::default();
    match serde_json::from_value(sent).map_err(|_| left_out("its settings cannot be read"))? {
        acp::McpServer::Stdio(server) => {
            spec.name = server.name;
            spec.command.push(server.command.display().to_string());
            spec.command.extend(server.args);
            spec.environment = server.env.into_iter().map(|it| (it.name, it.value)).collect();
        }
        acp::McpServer::Http(server) => spec = remote(server.name, server.url, server.headers),
        acp::McpServer::Sse(server) => {
            spec = remote(server.name, server.url, server.headers);
            spec.sse = true;
        }
        _ => return Err(left_out("only those on stdio, HTTP or SSE are passed on")),
    }
    Ok(spec)
}

fn remote(name: String, url: String, headers: Vec<acp::HttpHeader>) -> McpServerSpec {
    let mut spec = McpServerSpec::default();
    spec.name = name;
    spec.url = Some(url);
    spec.headers = headers.into_iter().map(|it| (it.name, it.value)).collect();
    spec
}
