//! The nodes that share the store.

use axum::Json;
use axum::extract::State;
use downbeat_domain::NodeView;

use crate::Server;
use crate::error::Reply;
use crate::extract::Body;
use downbeat_api::LoseRequest;

/// The nodes, oldest first. A store that is not shared has none.
#[utoipa::path(get, path = "/v1/nodes", responses((status = 200, body = Vec<NodeView>)))]
pub(super) async fn list_nodes(State(server): State<Server>) -> Reply<Vec<NodeView>> {
    Ok(Json(server.host().read(|store| store.node_views()).await?))
}

/// Gives up an unreachable node: its open turns end as `execution_status_unknown`.
#[utoipa::path(post, path = "/v1/nodes/lose", request_body = LoseRequest, responses((status = 200, body = Vec<NodeView>)))]
pub(super) async fn lose_node(
    State(server): State<Server>,
    Body(request): Body<LoseRequest>,
) -> Reply<Vec<NodeView>> {
    server.host().lose_node(&request.node).await?;
    list_nodes(State(server)).await
}
