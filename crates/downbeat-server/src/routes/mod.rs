//! The routes. The OpenAPI document is generated from this same table.

mod again;
mod changes;
mod collaborations;
mod compare;
mod daemon;
mod events;
mod folders;
mod goals;
mod imports;
mod interactions;
mod land;
mod nodes;
mod options;
mod queue;
mod races;
mod render;
mod report;
mod schedules;
mod sessions;
mod sign_in;
mod transcript;
mod turns;
mod upkeep;

use axum::handler::Handler;
use axum::http::StatusCode;
use axum::routing::on;
use axum::{Router, middleware};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::{PathItemExt, routes};

use crate::error::ApiError;
use crate::{Server, metrics, openapi, page};

/// Makes `handlers` and `document` from one list. They are apart so that a daemon builds the
/// document, which is large, only when it is asked for it.
macro_rules! table {
    ($($module:ident: [$($handler:ident),+ $(,)?],)+) => {
        fn handlers() -> Router<Server> {
            let router = Router::new();
            $($(
                let router = add::<pastey::paste!($module::[<__path_ $handler>]), _>(
                    router,
                    $module::$handler,
                );
            )+)+
            router
        }

        fn document() -> OpenApi {
            let routes = OpenApiRouter::<Server>::with_openapi(openapi::base())
                $($(.routes(routes!($module::$handler)))+)+;
            openapi::finish(routes.into_openapi())
        }
    };
}

table! {
    sessions: [list_sessions, open_session, get_session, remove_session, get_tree, close_session],
    upkeep: [rename_session, trash_session, list_trash, restore_session, purge_session, prune],
    options: [get_options, ask_options],
    folders: [list_folders, get_continued],
    turns: [submit, submit_unnamed, get_turn, wait, steer, cancel, implement],
    again: [send_again, withdraw],
    goals: [get_goal, resume_goal, cancel_goal],
    queue: [list_queue, drop_queue, resume_queue, edit_queued, drop_queued],
    changes: [list_changes, get_patch, undo, redo, rewind],
    compare: [compare_texts],
    render: [render_texts],
    collaborations: [collaborate],
    imports: [list_conversations, import],
    races: [start_race, get_race, cancel_race],
    land: [land, stop_landing, move_session],
    schedules: [list_schedules, add_schedule, get_schedule, remove_schedule, resume_schedule],
    report: [get_report, get_result],
    transcript: [list_messages, search],
    interactions: [list_pending, list_session_interactions, get_interaction, answer],
    events: [stream_events],
    nodes: [list_nodes, lose_node],
    sign_in: [sign_in, sign_out, issue_ticket],
    daemon: [list_agents, get_daemon, stop, listen, backup, get_openapi, get_metrics, health],
}

/// Serves `handler` at the path and the methods that its `#[utoipa::path]` gives.
fn add<P: utoipa::Path, T: 'static>(
    router: Router<Server>,
    handler: impl Handler<T, Server>,
) -> Router<Server> {
    P::methods().iter().fold(router, |router, method| {
        router.route(&P::path(), on(method.to_method_filter(), handler.clone()))
    })
}

pub(crate) fn router(server: &Server) -> Router {
    let see = "; /v1/openapi.json lists the routes";
    handlers()
        .merge(page::router())
        .fallback(async move || {
            ApiError::new(StatusCode::NOT_FOUND, "not_found", format!("no such route{see}"))
        })
        .method_not_allowed_fallback(async move || {
            let message = format!("this route does not take that method{see}");
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
        })
        .layer(middleware::from_fn_with_state(server.clone(), metrics::count))
        .with_state(server.clone())
}
