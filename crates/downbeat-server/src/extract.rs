//! Taking requests apart. Whatever is wrong with one becomes the usual error object.

use axum::extract::{FromRequest, FromRequestParts, Query, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use downbeat_domain::{ClientRequestId, ErrorCode, Session, WorkspaceId};
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Server;
use crate::error::ApiError;
use downbeat_api::{BODY_BYTES, IDEMPOTENCY_KEY};

/// A body past this size is parsed off the async threads.
const LARGE_BODY_BYTES: usize = 256 << 10;

/// How many rows a list returns when `limit` asks for this many.
pub(crate) fn page_size(limit: Option<u32>) -> usize {
    limit.unwrap_or(100).clamp(1, 1000) as usize
}

/// A JSON body. An empty one is `{}`.
pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<Server> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &Server) -> Result<Self, ApiError> {
        let too_large = || {
            let message = format!("the request is over {} MiB; send less", BODY_BYTES >> 20);
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::LimitExceeded.into(), message)
        };
        let length = request.headers().get(header::CONTENT_LENGTH);
        if length.and_then(|value| value.to_str().ok()?.parse().ok()) > Some(BODY_BYTES as u64) {
            return Err(too_large());
        }
        let (mut bytes, mut stream) = (Vec::new(), request.into_body().into_data_stream());
        while let Some(piece) = stream.next().await {
            let piece =
                piece.map_err(|error| ApiError::invalid(format!("the body broke off: {error}")))?;
            if bytes.len() + piece.len() > BODY_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(&piece);
        }
        if bytes.len() < LARGE_BODY_BYTES {
            return parse(&bytes).map(Self);
        }
        let parsed = tokio::task::spawn_blocking(move || parse(&bytes)).await;
        parsed.map_err(|fault| ErrorCode::Internal.because(fault.to_string()))?.map(Self)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ApiError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    let bytes = if bytes.is_empty() { b"{}" } else { bytes };
    let invalid = |error: &dyn std::fmt::Display| {
        ApiError::invalid(format!("the body is not valid: {error}"))
    };
    // Serde would also fill a struct from an array.
    if !bytes.starts_with(b"{") {
        return Err(invalid(&"it must be a JSON object"));
    }
    let mut json = serde_json::Deserializer::from_slice(bytes);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(&error))?;
    json.end().map_err(|error| invalid(&error))?;
    Ok(value)
}

/// A query string.
pub(crate) struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Server> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Self, ApiError> {
        let query = Query::try_from_uri(&parts.uri)
            .map_err(|error| ApiError::invalid(error.body_text()))?;
        Ok(Self(query.0))
    }
}

/// The `workspace` of the query string.
#[derive(Deserialize)]
pub(crate) struct InWorkspace {
    #[serde(rename = "workspace")]
    pub(crate) id: Option<WorkspaceId>,
}

impl InWorkspace {
    pub(crate) fn or_default(&self) -> WorkspaceId {
        self.id.clone().unwrap_or_default()
    }

    pub(crate) async fn session(&self, server: &Server, name: String) -> Result<Session, ApiError> {
        let workspace = self.or_default();
        Ok(server.host().read(move |store| store.resolve(&workspace, &name)).await?)
    }
}

impl FromRequestParts<Server> for InWorkspace {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, ApiError> {
        Params::from_request_parts(parts, server).await.map(|Params(workspace)| workspace)
    }
}

/// The last parameter of the path.
pub(crate) struct Last<T>(pub T);

impl<T: TryFrom<String, Error: std::fmt::Display>> FromRequestParts<Server> for Last<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, ApiError> {
        let text = path_params(parts, server).await?.pop().unwrap_or_default();
        T::try_from(text).map(Self).map_err(|error| ApiError::invalid(error.to_string()))
    }
}

/// The session that the first parameter of the path names.
pub(crate) struct Named(pub Session);

impl FromRequestParts<Server> for Named {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, ApiError> {
        let First(name) = First::from_request_parts(parts, server).await?;
        InWorkspace::from_request_parts(parts, server).await?.session(server, name).await.map(Self)
    }
}

/// The first parameter of the path, which need not name a session that is there.
pub(crate) struct First(pub String);

impl FromRequestParts<Server> for First {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, ApiError> {
        Ok(Self(path_params(parts, server).await?.into_iter().next().unwrap_or_default()))
    }
}

async fn path_params(parts: &mut Parts, server: &Server) -> Result<Vec<String>, ApiError> {
    let params = RawPathParams::from_request_parts(parts, server).await;
    let params = params.map_err(|error| ApiError::invalid(error.body_text()))?;
    Ok(params.iter().map(|(_, value)| value.to_owned()).collect())
}

/// The `Idempotency-Key`, or a fresh id if there is none.
pub(crate) struct RequestKey(pub ClientRequestId);

impl FromRequestParts<Server> for RequestKey {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Self, ApiError> {
        let Some(value) = parts.headers.get(IDEMPOTENCY_KEY) else {
            return Ok(Self(downbeat_host::new_request_id()));
        };
        let text = str::from_utf8(value.as_bytes());
        Ok(Self(text.map_err(|_| ApiError::invalid("the Idempotency-Key is not UTF-8"))?.parse()?))
    }
}
