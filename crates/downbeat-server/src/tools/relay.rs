//! The MCP server that runs beside an agent, and passes its calls to the daemon.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Serialize;

use super::{CALL_ROUTE, COLLECT_ROUTE, Call, CallReply, Collected, catalog};
use downbeat_api::ErrorBody;

/// How long the daemon may be away before the agent is reply so.
const LONGEST_ABSENCE: Duration = Duration::from_secs(45);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Serves an agent its tools over MCP on stdio, until stdin ends.
///
/// `socket` is where [`Server::serve_unix`](crate::Server::serve_unix) listens, and `key` comes
/// from [`tools_key`](crate::tools_key).
pub async fn relay_tools(socket: &Path, key: String) -> io::Result<()> {
    serve(crate::outbound::client().unix_socket(socket), "http://localhost".into(), key).await
}

/// Like [`relay_tools`], from inside a sandbox. `url` leads to the socket of
/// [`Server::serve_tools`](crate::Server::serve_tools), and `key` comes from
/// [`sandbox_tools_key`](crate::sandbox_tools_key).
pub async fn relay_tools_to(url: String, key: String) -> io::Result<()> {
    // The sandbox's gateway connects to the daemon once for each connection that it gets.
    serve(crate::outbound::client().pool_max_idle_per_host(0), url, key).await
}

async fn serve(client: reqwest::ClientBuilder, url: String, key: String) -> io::Result<()> {
    let http = client.no_proxy().tls_certs_only([]).build().map_err(io::Error::other)?;
    let relay = Relay { http, url, key };
    let service = relay.serve(rmcp::transport::stdio()).await.map_err(io::Error::other)?;
    service.waiting().await.map(drop).map_err(io::Error::other)
}

struct Relay {
    http: reqwest::Client,
    url: String,
    key: String,
}

impl ServerHandler for Relay {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("downbeat", env!("CARGO_PKG_VERSION")))
            .with_instructions(catalog::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(catalog::tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // A call that the agent gives up on collects nothing, so its results stay owed.
        let reply = context.ct.run_until_cancelled(self.call(request)).await;
        let result = match reply.unwrap_or_else(|| Err("The call was canceled.".into())) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        };
        Ok(result.into())
    }
}

impl Relay {
    async fn call(&self, request: CallToolRequestParams) -> Result<String, String> {
        let start = Instant::now();
        let arguments = request.arguments.unwrap_or_default();
        let call = || Call {
            key: self.key.clone(),
            tool: request.name.to_string(),
            arguments: arguments.clone(),
            elapsed_ms: start.elapsed().as_millis() as u64,
        };
        let CallReply { text, results_of } = self.post_until_answered(CALL_ROUTE, call).await?;
        if !results_of.is_empty() {
            let collected = || Collected { key: self.key.clone(), children: results_of.clone() };
            if let Err(error) = self.post_until_answered(COLLECT_ROUTE, collected).await {
                eprintln!("these results will come again with the next prompt: {error}");
            }
        }
        Ok(text)
    }

    /// Posts until a daemon answers. It starts none: one started from here would be a descendant
    /// of the agent, and be ended with it.
    async fn post_until_answered<T: Serialize>(
        &self,
        route: &str,
        body: impl Fn() -> T,
    ) -> Result<CallReply, String> {
        let mut last_heard = Instant::now();
        loop {
            let request = self.http.post(format!("{}{route}", self.url)).json(&body());
            let exchange = async {
                let response = request.send().await?;
                Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
            };
            let unreadable = |error| format!("Downbeat's reply cannot be read: {error}");
            match exchange.await {
                Ok((StatusCode::OK, body)) => {
                    return serde_json::from_slice(&body).map_err(unreadable);
                }
                Ok((status, body)) if status != StatusCode::SERVICE_UNAVAILABLE => {
                    let ErrorBody { error, .. } =
                        serde_json::from_slice(&body).map_err(unreadable)?;
                    return Err(format!("{}: {}", error.code, error.message));
                }
                // A daemon had the call until just now.
                Err(error) if !error.is_connect() => last_heard = Instant::now(),
                _ if last_heard.elapsed() >= LONGEST_ABSENCE => {
                    return Err("Downbeat is not available at present. Children work on without \
                                it. Repeat this call later; that starts no second child."
                        .into());
                }
                _ => {}
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}
