//! The web page: the files of `page/`, served as they are. They hold no data and need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::Server;

/// Path, media type and content.
const FILES: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

/// Nothing inline, nothing from elsewhere, and no string is ever parsed as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker";

pub(crate) fn has(path: &str) -> bool {
    FILES.iter().any(|(file, ..)| route_of(file) == path)
}

pub(crate) fn router() -> Router<Server> {
    FILES.iter().fold(Router::new(), |router, &(file, media_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            // After an upgrade, old modules must not meet new ones.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(route_of(file), get(async move || (headers, content)))
    })
}

fn route_of(file: &str) -> &str {
    if file == "/index.html" { "/" } else { file }
}
