//! The OpenAPI document. The handlers describe their own paths, and this adds what all of them share.

use axum::{
    http::header::CONTENT_TYPE,
    routing::{MethodRouter, get},
};
use bytes::Bytes;
use serde_json::{Value, json};
use skillet_http_api::ProblemDetails;
use utoipa::{OpenApi, openapi};

use super::error::MEDIA_TYPE;

#[derive(OpenApi)]
#[openapi(components(schemas(ProblemDetails)))]
struct Shared;

/// The document holds nothing about a router's skills or callers, so it needs no token.
pub(super) fn route<S: Clone + Send + Sync + 'static>(
    paths: openapi::OpenApi,
    has_tokens: bool,
) -> serde_json::Result<MethodRouter<S>> {
    let mut document = serde_json::to_value(paths.merge_from(Shared::openapi()))?;
    document["info"] = json!({
        "title": "Skillet",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Finds the skill that fits a request, and runs calls with one result for each idempotency key.",
    });
    document["servers"] = json!([{"url": "/"}]);
    if has_tokens {
        document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
        document["security"] = json!([{"token": []}]);
    }
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut()).for_each(add_shared);
    let document = Bytes::from(serde_json::to_vec_pretty(&document)?);
    Ok(get(async move || ([(CONTENT_TYPE, "application/json")], document)))
}

fn add_shared(operation: &mut Value) {
    let subject = json!({
        "name": "Skillet-Subject",
        "in": "header",
        "description": "The end user for whom the caller acts. The application sets it, and never a model.",
        "schema": {"type": "string"},
    });
    let own = operation["parameters"].as_array().cloned().unwrap_or_default();
    operation["parameters"] = own.into_iter().chain([subject]).collect();
    let problem = |description: &str| {
        json!({
            "description": description,
            "headers": {"Retry-After": {"description": "With 429 and 503, the seconds to wait.", "schema": {"type": "integer"}}},
            "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}},
        })
    };
    operation["responses"]["4XX"] = problem("The request was refused, and changed nothing.");
    operation["responses"]["5XX"] = problem("The outcome is unknown. Send the same request again.");
}
