//! The console's URLs.

use axum::{
    Router,
    http::header::CONTENT_TYPE,
    middleware,
    response::Redirect,
    routing::{get, post},
};

use crate::{
    console::Console,
    pages::{
        bulk, call, calls, file, home, key, playground, release, sign_in, skill, skills, ticket, waiting,
    },
    security,
    visitor::HOME,
};

impl Console {
    pub fn routes(self) -> Router {
        let to_home = get(async || Redirect::to(HOME));
        let style = get(async || ([(CONTENT_TYPE, "text/css")], include_str!("style.css")));
        Router::new()
            .route("/", to_home.clone())
            .route("/console", to_home)
            .route(HOME, get(home::show))
            .route("/console/{*unknown}", get(home::not_found))
            .route("/console/style.css", style)
            .route("/console/sign-in", post(sign_in::sign_in))
            .route("/console/sign-out", post(sign_in::sign_out))
            .route("/console/waiting", get(waiting::show))
            .route("/console/tickets", get(bulk::show).post(bulk::resolve))
            .route("/console/tickets/{id}", get(ticket::show).post(ticket::resolve))
            .route("/console/calls", get(calls::show))
            .route("/console/calls/{id}", get(call::show).post(call::decide))
            .route("/console/files/{id}", get(file::download))
            .route("/console/keys", get(key::show).post(key::release))
            .route("/console/skills", get(skills::show))
            .route("/console/skills/{name}", get(skill::show).post(release::apply))
            .route("/console/skills/{name}/release", get(release::review))
            .route("/console/routes", get(playground::blank).post(playground::route))
            .route("/console/routes/{id}", get(playground::show))
            .route_layer(middleware::from_fn(security::guard))
            .with_state(self)
    }
}
