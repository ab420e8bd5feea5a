//! Markdown and code as trees, for a client that has no library for them.

use axum::Json;
use downbeat_domain::{ErrorCode, Result};
use downbeat_markdown::{Block, Stream, Token, limits};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Reply;
use crate::extract::Body;

/// The most texts in one request.
const MOST_TEXTS: usize = 200;

/// Texts to read.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RenderRequest {
    /// Up to 200, with 1 MiB in all.
    texts: Vec<RenderText>,
}

/// One text to read.
#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum RenderText {
    /// All of a text in Markdown.
    Markdown { text: String },
    /// More of a text in Markdown that is still arriving.
    Chunk {
        text: String,
        /// From the reply to the chunk before, if there was one.
        #[serde(default)]
        stream: Stream,
    },
    /// Code to colour.
    Code {
        text: String,
        /// A name, an extension or a file's path.
        language: String,
    },
}

/// What the texts mean.
#[derive(Serialize, ToSchema)]
pub(super) struct RenderResponse {
    /// In the order of the request.
    texts: Vec<RenderedText>,
}

/// What one text means.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum RenderedText {
    Markdown {
        blocks: Vec<Block>,
    },
    Chunk {
        /// What this chunk has made final.
        settled: Vec<Block>,
        /// The rest of the text so far, which the next reply replaces.
        open: Vec<Block>,
        /// To be sent with the next chunk. Its size is bounded, and its fields may change.
        stream: Stream,
    },
    Code {
        /// The tokens of each line.
        lines: Vec<Vec<Token>>,
    },
}

/// Reads GitHub's Markdown into trees that hold no markup, and colours code. It stores nothing.
#[utoipa::path(
    post, path = "/v1/render", request_body = RenderRequest,
    responses((status = 200, body = RenderResponse))
)]
pub(super) async fn render_texts(Body(body): Body<RenderRequest>) -> Reply<RenderResponse> {
    check_size(&body.texts)?;
    let texts = tokio::task::spawn_blocking(move || body.texts.into_iter().map(render).collect());
    let texts = texts.await.map_err(|fault| ErrorCode::Internal.because(fault.to_string()))?;
    Ok(Json(RenderResponse { texts }))
}

fn check_size(texts: &[RenderText]) -> Result<()> {
    let bytes = |text: &RenderText| match text {
        RenderText::Markdown { text } => text.len(),
        RenderText::Chunk { text, stream } => text.len() + stream.held_bytes(),
        RenderText::Code { text, language } => text.len() + language.len(),
    };
    if texts.len() > MOST_TEXTS || texts.iter().map(bytes).sum::<usize>() > limits::TEXT_BYTES {
        let mebibytes = limits::TEXT_BYTES >> 20;
        let message = format!("send at most {MOST_TEXTS} texts, with {mebibytes} MiB in all");
        return Err(ErrorCode::LimitExceeded.because(message));
    }
    Ok(())
}

fn render(text: RenderText) -> RenderedText {
    match text {
        RenderText::Markdown { text } => {
            RenderedText::Markdown { blocks: downbeat_markdown::parse(&text) }
        }
        RenderText::Chunk { text, mut stream } => {
            let settled = stream.push(&text);
            RenderedText::Chunk { settled, open: stream.open(), stream }
        }
        RenderText::Code { text, language } => {
            RenderedText::Code { lines: downbeat_markdown::highlight(&text, &language) }
        }
    }
}
