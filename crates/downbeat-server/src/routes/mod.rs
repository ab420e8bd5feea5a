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

use axum::http::StatusCode;
use axum::{Router, middleware};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::ApiError;
use crate::{Server, metrics, openapi, page};

fn table() -> OpenApiRouter<Server> {
    OpenApiRouter::with_openapi(openapi::base())
        .routes(routes!(sessions::list_sessions, sessions::open_session))
        .routes(routes!(sessions::get_session, sessions::remove_session))
        .routes(routes!(sessions::get_tree))
        .routes(routes!(sessions::close_session))
        .routes(routes!(upkeep::rename_session))
        .routes(routes!(upkeep::trash_session))
        .routes(routes!(upkeep::list_trash))
        .routes(routes!(upkeep::restore_session))
        .routes(routes!(upkeep::purge_session))
        .routes(routes!(upkeep::prune))
        .routes(routes!(options::get_options))
        .routes(routes!(options::ask_options))
        .routes(routes!(folders::list_folders))
        .routes(routes!(turns::submit))
        .routes(routes!(turns::submit_unnamed))
        .routes(routes!(again::send_again))
        .routes(routes!(again::withdraw))
        .routes(routes!(turns::get_turn))
        .routes(routes!(turns::wait))
        .routes(routes!(turns::steer))
        .routes(routes!(turns::cancel))
        .routes(routes!(turns::implement))
        .routes(routes!(goals::get_goal))
        .routes(routes!(goals::resume_goal))
        .routes(routes!(goals::cancel_goal))
        .routes(routes!(queue::list_queue, queue::drop_queue))
        .routes(routes!(queue::resume_queue))
        .routes(routes!(queue::edit_queued))
        .routes(routes!(queue::drop_queued))
        .routes(routes!(changes::list_changes))
        .routes(routes!(changes::get_patch))
        .routes(routes!(compare::compare_texts))
        .routes(routes!(render::render_texts))
        .routes(routes!(changes::undo))
        .routes(routes!(changes::redo))
        .routes(routes!(changes::rewind))
        .routes(routes!(collaborations::collaborate))
        .routes(routes!(imports::list_conversations))
        .routes(routes!(imports::import))
        .routes(routes!(races::start_race))
        .routes(routes!(races::get_race))
        .routes(routes!(races::cancel_race))
        .routes(routes!(land::land))
        .routes(routes!(land::stop_landing))
        .routes(routes!(land::move_session))
        .routes(routes!(schedules::list_schedules, schedules::add_schedule))
        .routes(routes!(schedules::get_schedule, schedules::remove_schedule))
        .routes(routes!(schedules::resume_schedule))
        .routes(routes!(report::get_report))
        .routes(routes!(report::get_result))
        .routes(routes!(transcript::list_messages))
        .routes(routes!(transcript::search))
        .routes(routes!(interactions::list_pending))
        .routes(routes!(interactions::list_session_interactions))
        .routes(routes!(interactions::get_interaction))
        .routes(routes!(interactions::answer))
        .routes(routes!(events::stream_events))
        .routes(routes!(nodes::list_nodes))
        .routes(routes!(nodes::lose_node))
        .routes(routes!(sign_in::sign_in, sign_in::sign_out))
        .routes(routes!(sign_in::issue_ticket))
        .routes(routes!(daemon::list_agents))
        .routes(routes!(daemon::get_daemon))
        .routes(routes!(daemon::stop))
        .routes(routes!(daemon::listen))
        .routes(routes!(daemon::backup))
        .routes(routes!(daemon::get_openapi))
        .routes(routes!(daemon::get_metrics))
        .routes(routes!(daemon::health))
}

fn document() -> OpenApi {
    openapi::finish(table().into_openapi())
}

pub(crate) fn router(server: &Server) -> Router {
    let see = "; /v1/openapi.json lists the routes";
    Router::from(table())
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
