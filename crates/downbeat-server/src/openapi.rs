//! The OpenAPI document: generated from the routes, with what they all share added here.

use downbeat_domain::Event;
use utoipa::OpenApi as _;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    Content, ObjectBuilder, OpenApi, Ref, RefOr, Required, ResponseBuilder, Schema,
    SecurityRequirement, Type,
};

use downbeat_api::ErrorBody;

const TOKEN: &str = "token";

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Downbeat", description = "A durable host for coding agents."),
    components(schemas(ErrorBody, Event))
)]
struct Base;

pub(crate) fn base() -> OpenApi {
    Base::openapi()
}

/// Adds the token, the errors and the parameters that no route has to spell out.
pub(crate) fn finish(mut document: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme(TOKEN, bearer);
    for (path, item) in &mut document.paths.paths {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            complete(path, operation);
        }
    }
    document
}

fn complete(path: &str, operation: &mut Operation) {
    for (class, meaning) in
        [("4XX", "Refused. Nothing has changed."), ("5XX", "The store is at fault.")]
    {
        let json = Content::new(Some(Ref::from_schema_name("ErrorBody")));
        let response =
            ResponseBuilder::new().description(meaning).content("application/json", json);
        operation.responses.responses.insert(class.to_owned(), response.build().into());
    }
    if let Some(RefOr::T(body)) = &mut operation.request_body {
        body.content.values_mut().for_each(drop_null);
    }
    if path != "/healthz" {
        operation.security = Some(vec![SecurityRequirement::new(TOKEN, [""; 0])]);
    }
    let mut shared = Vec::new();
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let meaning = match name {
            "session" => "A name, an id or a unique prefix of an id.",
            "turn" => "An id, a unique prefix of one, its number in the session, or `last`.",
            "schedule" => "Its name.",
            _ => "An id.",
        };
        shared.push(parameter(name, ParameterIn::Path, meaning));
    }
    let scoped = [
        "/v1/sessions",
        "/v1/turns",
        "/v1/events",
        "/v1/search",
        "/v1/report",
        "/v1/schedules",
        "/v1/trash",
        "/v1/prune",
    ];
    if path == "/v1/interactions" || scoped.iter().any(|prefix| path.starts_with(prefix)) {
        shared.push(parameter("workspace", ParameterIn::Query, "By default `default`."));
    }
    operation.parameters.get_or_insert_default().extend(shared.into_iter().map(Into::into));
}

/// A body that is optional may be left out, but it may not be `null`.
fn drop_null(content: &mut RefOr<Content>) {
    if let RefOr::T(Content { schema, .. }) = content
        && let Some(RefOr::T(Schema::OneOf(choices))) = schema
    {
        *schema = choices.items.iter().find(|choice| matches!(choice, RefOr::Ref(_))).cloned();
    }
}

fn parameter(name: &str, place: ParameterIn, meaning: &str) -> Parameter {
    let required = if place == ParameterIn::Path { Required::True } else { Required::False };
    let text = ObjectBuilder::new().schema_type(Type::String).min_length(Some(1));
    let builder = ParameterBuilder::new().name(name).parameter_in(place).required(required);
    builder.description(Some(meaning)).schema(Some(text)).build()
}
