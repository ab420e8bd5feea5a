//! Giving agents their tools: the MCP server that each is told to start, and that server's `main`.

use anyhow::{Context, Result};
use downbeat_domain::Session;
use downbeat_ports::McpServer;

use super::files::Files;
use super::os;
use super::platform::LiveSettings;
use crate::home::{HOME_VARIABLE, Home};

const KEY_VARIABLE: &str = "DOWNBEAT_TOOLS_KEY";
/// In a sandbox, it names the file that has the key.
const KEY_FILE_VARIABLE: &str = "DOWNBEAT_TOOLS_KEY_FILE";

/// Returns the function that gives a starting agent its MCP server, if the settings allow it.
pub fn for_sessions(
    home: Home,
    token: String,
    settings: LiveSettings,
) -> Result<impl Fn(&Session) -> Vec<McpServer>> {
    let program = os::installed_program()?;
    let socket = Files::new(home.clone()).tools_socket_file().display().to_string();
    let home = home.dir().display().to_string();
    Ok(move |session: &Session| {
        let key = downbeat_server::tools_key(&token, &session.key());
        let mut server = McpServer::default();
        server.name = "downbeat".into();
        // The file may have been deleted since the daemon started.
        let program = os::program_for_others().unwrap_or_else(|_| program.clone());
        server.command = vec![program.display().to_string(), "mcp".into()];
        // Agents pass on little of their environment, so it gets all that it needs here.
        server.environment = [(HOME_VARIABLE, &home), (KEY_VARIABLE, &key)].into_iter().collect();
        server.socket = Some(socket.clone());
        let key = downbeat_server::sandbox_tools_key(&token, &session.key());
        server.socket_secrets = Some([(KEY_FILE_VARIABLE, key)].into_iter().collect());
        Vec::from_iter(settings.last_good().has_agent_tools().then_some(server))
    })
}

/// Serves one agent its tools on stdio.
pub async fn relay_tools(home: Home) -> Result<()> {
    let key = std::env::var(KEY_VARIABLE).context("only an agent starts this, not a person")?;
    if let Ok(url) = std::env::var(McpServer::SOCKET_URL) {
        let file = std::env::var(KEY_FILE_VARIABLE).context("the sandbox was given no key")?;
        let key = tokio::fs::read_to_string(file).await.context("cannot read the tools' key")?;
        return Ok(downbeat_server::relay_tools_to(url, key).await?);
    }
    let files = Files::new(home);
    Ok(downbeat_server::relay_tools(&files.socket()?, key).await?)
}
