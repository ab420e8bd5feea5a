//! Trading the token for a browser's pass.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::Server;
use crate::error::ApiError;
use crate::pass::Pass;
use downbeat_api::Ticket;

/// The page renews its cookie each time it loads.
const COOKIE_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Sets a cookie that stands for the token in requests that also carry the same `Downbeat-Key`.
///
/// This route also takes a ticket in place of the token.
#[utoipa::path(
    post, path = "/v1/sign-in",
    params(("Downbeat-Key" = String, Header, min_length = 32, description = "A random secret of the browser's.")),
    responses((status = 204, description = "The cookie is set."))
)]
pub(super) async fn sign_in(
    State(server): State<Server>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    set_cookie(&server, &headers, COOKIE_LIFE)
}

/// Has the browser forget its cookie.
#[utoipa::path(
    delete, path = "/v1/sign-in",
    params(("Downbeat-Key" = String, Header, min_length = 32, description = "The key that signed in.")),
    responses((status = 204, description = "The cookie is cleared."))
)]
pub(super) async fn sign_out(
    State(server): State<Server>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    set_cookie(&server, &headers, Duration::ZERO)
}

/// Makes a ticket, with which one browser can sign in at `/#token=TICKET`.
#[utoipa::path(post, path = "/v1/tickets", responses((status = 200, body = Ticket)))]
pub(super) async fn issue_ticket(State(server): State<Server>) -> Json<Ticket> {
    Json(Ticket::new(server.0.tickets.issue(Instant::now())))
}

fn set_cookie(server: &Server, headers: &HeaderMap, life: Duration) -> Result<Response, ApiError> {
    let pass = Pass::for_request(&server.0.options.token, headers).ok_or_else(|| {
        ApiError::invalid("send the header Downbeat-Key, with 32 or more random characters")
    })?;
    let origin = headers.get(header::ORIGIN);
    let is_secure = origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let cookie = [(header::SET_COOKIE, pass.cookie(life, is_secure))];
    Ok((StatusCode::NO_CONTENT, cookie).into_response())
}
