//! Pages for people, made from `skillet.v1` answers. Each request is made as the visitor, so the
//! console has no rights and no rules of its own.

mod browser;
mod chart;
mod counting;
mod layout;
mod pages;
mod parts;
mod session;
mod visitor;

use std::sync::Arc;

use axum::{
    Router,
    http::header::CONTENT_TYPE,
    middleware,
    response::Redirect,
    routing::{get, post},
};
use pages::{call, calls, playground, release, sign_in, skill, skills, ticket, waiting};
pub use session::{SessionId, Sessions};
use tonic::service::Routes;

const HOME: &str = "/console/";

#[derive(Clone)]
pub struct Console {
    /// The gRPC services, behind their access check.
    pub api: Routes,
    pub sessions: Arc<dyn Sessions>,
    /// Neither a token nor TLS stands between it and a page whose host name was pointed at it.
    pub is_unguarded: bool,
}

impl Console {
    pub fn routes(self) -> Router {
        let home = get(async || Redirect::to(HOME));
        let style = get(async || ([(CONTENT_TYPE, "text/css")], include_str!("style.css")));
        Router::new()
            .route("/", home.clone())
            .route("/console", home)
            .route(HOME, get(pages::home))
            .route("/console/{*unknown}", get(pages::unknown))
            .route("/console/style.css", style)
            .route("/console/sign-in", post(sign_in::sign_in))
            .route("/console/sign-out", post(sign_in::sign_out))
            .route("/console/waiting", get(waiting::show))
            .route("/console/tickets/{id}", get(ticket::show).post(ticket::resolve))
            .route("/console/calls", get(calls::show))
            .route("/console/calls/{id}", get(call::show).post(call::decide))
            .route("/console/skills", get(skills::show))
            .route("/console/skills/{name}", get(skill::show).post(release::carry_out))
            .route("/console/skills/{name}/release", get(release::review))
            .route("/console/routes", get(playground::blank).post(playground::route))
            .route("/console/routes/{id}", get(playground::show))
            .route_layer(middleware::from_fn_with_state(self.clone(), browser::guard))
            .with_state(self)
    }
}
