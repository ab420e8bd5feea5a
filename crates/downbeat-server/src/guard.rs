//! Who may use the TCP port.
//!
//! # Invariant: a web page from elsewhere can do nothing here
//!
//! The `Host` check stops a name that was rebound to loopback, the `Origin` check stops a foreign
//! page, and the token stops everybody else. No response grants cross-origin access.
//! A browser trades the token for a [`Pass`].

use std::net::IpAddr;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::error::ApiError;
use crate::pass::{Pass, SIGN_IN};
use crate::{Server, page};

pub(crate) fn around(router: Router, server: &Server, bound: IpAddr) -> Router {
    router.layer(middleware::from_fn_with_state((server.clone(), bound), check))
}

async fn check(
    State((server, bound)): State<(Server, IpAddr)>,
    request: Request,
    next: Next,
) -> Response {
    if let Err(refusal) = check_source(&server, bound, request.headers()).await {
        return refusal.into_response();
    }
    if is_admitted(&server, &request) {
        return next.run(request).await;
    }
    let message =
        "send `Authorization: Bearer TOKEN`, with the content of `token` in Downbeat's home";
    let refusal = ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message);
    ([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))], refusal).into_response()
}

async fn check_source(server: &Server, bound: IpAddr, headers: &HeaderMap) -> Result<(), ApiError> {
    let forbidden = |what: &str| {
        let message =
            format!("this {what} is not allowed; add its name to the setting `allowed_hosts`");
        ApiError::new(StatusCode::FORBIDDEN, "forbidden", message)
    };
    let host = text(headers, header::HOST).and_then(|host| host.parse::<Authority>().ok());
    let host = host.ok_or_else(|| forbidden("Host"))?;
    if !is_own_address(&host, bound) && !is_listed(server, &host).await {
        return Err(forbidden("Host"));
    }
    if !headers.contains_key(header::ORIGIN) {
        return Ok(());
    }
    let origin = text(headers, header::ORIGIN)
        .and_then(|origin| origin.strip_prefix("http://").or(origin.strip_prefix("https://")))
        .and_then(|origin| origin.parse::<Authority>().ok());
    match origin {
        // A proxy may rewrite the Host, and leaves the Origin as the browser sent it.
        Some(origin) if origin == host || is_listed(server, &origin).await => Ok(()),
        _ => Err(forbidden("Origin")),
    }
}

fn is_own_address(host: &Authority, bound: IpAddr) -> bool {
    match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address == bound || bound.is_unspecified(),
        Err(_) => host.host().eq_ignore_ascii_case("localhost"),
    }
}

async fn is_listed(server: &Server, name: &Authority) -> bool {
    let preferences = server.app().platform().preferences().await;
    let preferences =
        preferences.inspect_err(|error| tracing::warn!(%error, "no other host is allowed"));
    let listed = preferences.map(|preferences| preferences.allowed_hosts).unwrap_or_default();
    let matches =
        |entry: &String| [name.host(), name.as_str()].iter().any(|n| n.eq_ignore_ascii_case(entry));
    listed.iter().any(matches)
}

fn is_admitted(server: &Server, request: &Request) -> bool {
    let (method, path, headers) = (request.method(), request.uri().path(), request.headers());
    if matches!(*method, Method::GET | Method::HEAD) && (path == "/healthz" || page::has(path)) {
        return true;
    }
    let token = &server.0.options.token;
    match bearer(headers) {
        Some(given) if given.as_bytes().ct_eq(token.as_bytes()).into() => true,
        Some(given) if method == Method::POST && path == SIGN_IN => {
            server.0.tickets.redeem(given, Instant::now())
        }
        _ => Pass::for_request(token, headers).is_some_and(|pass| pass.is_in(headers)),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, given) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    Some(given.trim()).filter(|given| scheme.eq_ignore_ascii_case("bearer") && !given.is_empty())
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
