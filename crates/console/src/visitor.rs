//! The person at the browser: their access to the API, and how responses are rendered for them.

use std::convert::Infallible;

use axum::{
    extract::FromRequestParts,
    http::{Method, StatusCode, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;
use maud::{Markup, html};
use skillet_client::{Client, Rpc};
use skillet_proto::{Rights, SessionId};
use tonic::{Code, Status};

use crate::{
    console::Console,
    layout::{self, Section},
    widgets,
};

pub const HOME: &str = "/console/";
pub const COOKIE: &str = "skillet_session";

pub struct Visitor {
    client: Client,
    has_credential: bool,
    /// Decides only which links are shown. The API checks each request.
    pub rights: Rights,
    /// The page to return to after signing in or sending a form.
    return_to: String,
}

impl FromRequestParts<Console> for Visitor {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, console: &Console) -> Result<Self, Infallible> {
        let with_query = request.uri.path_and_query().filter(|_| request.method == Method::GET);
        let return_to = with_query.map_or(request.uri.path(), |url| url.as_str());
        let client = console.client.clone();
        Ok(match CookieJar::from_headers(&request.headers).get(COOKIE) {
            Some(cookie) => {
                let session = SessionId(cookie.value().into());
                let rights = console.sessions.rights(&session).await.unwrap_or(Rights::ALL);
                Self { rights, ..Self::new(client.with_session(session), true, return_to) }
            }
            None => Self::new(client, false, return_to),
        })
    }
}

impl Visitor {
    /// A `return_to` outside the console is ignored, which prevents an open redirect.
    pub fn new(client: Client, has_credential: bool, return_to: &str) -> Self {
        let is_ours =
            return_to.starts_with("/console/") && return_to.bytes().all(|byte| byte.is_ascii_graphic());
        Self {
            client,
            has_credential,
            rights: Rights::ALL,
            return_to: if is_ours { return_to } else { HOME }.into(),
        }
    }

    /// Sends the request once. A page shows a failure at once, and the visitor can reload it.
    pub async fn send<R: Rpc>(&self, request: R) -> Result<R::Response, Status> {
        self.client.send_once(request).await
    }

    /// Renders a whole page: the content, the error, or the sign-in form if the visitor is not authenticated.
    pub fn page(&self, section: Section, title: &str, content: Result<Markup, Status>) -> Response {
        match content {
            Ok(content) => layout::page(Some((section, self.rights)), title, self.has_credential, content)
                .into_response(),
            Err(status) if status.code() == Code::Unauthenticated => {
                let form = widgets::sign_in_form(&self.return_to, self.has_credential.then_some(&status));
                (StatusCode::UNAUTHORIZED, layout::page(None, "Sign in", false, form)).into_response()
            }
            Err(status) => {
                let content = html! { h1 { (title) } (widgets::refusal(&status)) };
                (
                    http_status(&status),
                    layout::page(Some((section, self.rights)), title, self.has_credential, content),
                )
                    .into_response()
            }
        }
    }

    /// Redirects after a form, so that reloading the page does not send the form again.
    pub fn back(&self) -> Response {
        Redirect::to(&self.return_to).into_response()
    }
}

pub fn http_status(status: &Status) -> StatusCode {
    match status.code() {
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unavailable | Code::DataLoss | Code::Internal => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}
