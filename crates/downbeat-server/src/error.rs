//! Errors as HTTP responses.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use downbeat_domain::{Error, ErrorCode};

use downbeat_api::ErrorBody;

pub(crate) type Reply<T> = Result<Json<T>, ApiError>;

#[derive(Debug)]
pub(crate) struct ApiError {
    status: StatusCode,
    body: ErrorBody,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, body: ErrorBody::new(code, message) }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        ErrorCode::InvalidArgument.because(message).into()
    }

    pub(crate) fn stopping() -> Self {
        ErrorCode::ShuttingDown.because("the daemon is stopping; try again").into()
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error.code {
            ErrorCode::InvalidArgument => StatusCode::BAD_REQUEST,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::LimitExceeded => StatusCode::UNPROCESSABLE_ENTITY,
            _ if error.is_transient() => StatusCode::SERVICE_UNAVAILABLE,
            _ if error.is_refusal() => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            tracing::warn!(code = %error.code, %error, "a request failed");
        }
        // Clients know one code for "send it again", and it covers a daemon that is stopping.
        let code = if error.is_transient() { ErrorCode::StoreUnavailable } else { error.code };
        Self::new(status, code.into(), error.message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self.body)).into_response()
    }
}
