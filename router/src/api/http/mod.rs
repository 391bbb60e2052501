//! The HTTP API: JSON bodies under `/v1`, as a translation over the same operations as gRPC.

mod browsers;
mod calls;
mod error;
mod events;
mod extract;
mod files;
mod large;
mod openapi;
mod pages;
mod skills;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::any,
};
pub use browsers::AllowedHosts;
use error::Error;
use skillet_skill::{Code, Problem, Retry};
use tracing::Instrument;
use utoipa_axum::{
    router::{OpenApiRouter, UtoipaMethodRouter, UtoipaMethodRouterExt},
    routes,
};

use super::{
    guard::{Guard, authorization},
    skills::SkillsApi,
};
use crate::{
    access::{Authenticator, Operation},
    problems::invalid,
};

/// Returns the routes under `/v1`, together with `mcp` behind the same protections.
pub(super) fn routes(api: SkillsApi, mcp: Router) -> anyhow::Result<Router> {
    let authenticator = api.authenticator.clone();
    let guarded = |route: UtoipaMethodRouter<SkillsApi>, method: &str| {
        let state = (authenticator.clone(), Operation::named(&format!("skillet.v1.{method}")));
        route.map(|route| route.route_layer(from_fn_with_state(state, guard)))
    };
    let (operations, document) = OpenApiRouter::new()
        .routes(guarded(routes!(skills::route), "Skills/Route"))
        .routes(guarded(routes!(calls::invoke), "Skills/Invoke"))
        .routes(guarded(routes!(skills::list_skills), "Registry/ListSkills"))
        .routes(guarded(routes!(skills::describe_skill), "Skills/Describe"))
        .routes(guarded(routes!(skills::read_resource), "Skills/ReadResource"))
        .routes(guarded(routes!(calls::list_invocations), "Skills/ListInvocations"))
        .routes(guarded(routes!(calls::get_invocation), "Skills/GetInvocation"))
        .routes(guarded(routes!(calls::read_output), "Skills/ReadOutput"))
        .routes(guarded(routes!(calls::select_output), "Skills/ReadOutput"))
        .routes(guarded(routes!(calls::confirm), "Skills/Confirm"))
        .routes(guarded(routes!(calls::cancel), "Skills/Cancel"))
        .routes(guarded(routes!(files::upload_file), "Files/Upload"))
        .routes(guarded(routes!(files::download_file), "Files/Download"))
        .split_for_parts();
    let json = operations
        .route("/v1/openapi.json", openapi::route(document, !authenticator.access.is_open())?)
        .method_not_allowed_fallback(wrong_method)
        .route("/v1", any(no_such_path))
        .route("/v1/", any(no_such_path))
        .route("/v1/{*unknown}", any(no_such_path))
        .with_state(api);
    Ok(json
        .merge(mcp.route_layer(from_fn_with_state(authenticator, authenticate)))
        .route_layer(from_fn_with_state(large::runtime()?, large::offload))
        .route_layer(from_fn(browsers::refuse_pages)))
}

async fn guard(
    State((authenticator, operation)): State<(Arc<Authenticator>, Operation)>,
    mut request: Request,
    next: Next,
) -> Response {
    let guard = Guard::start("http", operation, request.headers());
    let response = match guard.admit(&authenticator, None, request.headers()).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).instrument(guard.span.clone()).await
        }
        Err(refusal) => Error::from(refusal).into_response(),
    };
    guard.finish(response.extensions().get().copied().unwrap_or(tonic::Code::Ok));
    response
}

/// MCP's tools call the gRPC services, which check each operation. This refuses a stranger before a body is read.
async fn authenticate(
    State(authenticator): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    authenticator.authenticate(None, authorization(request.headers())).await?;
    Ok(next.run(request).await)
}

async fn wrong_method(method: Method) -> Error {
    let problem =
        invalid(format!("This path does not take {method}."), "Use a method from the header Allow.");
    Error::with_status(StatusCode::METHOD_NOT_ALLOWED, problem)
}

async fn no_such_path() -> Error {
    let fix = "GET /v1/openapi.json lists the paths. None ends in `/`. Percent-encode a `/` in an id.";
    Problem::new(Code::RESOURCE_NOT_FOUND, "The API has no such path.", fix, Retry::Never).into()
}
