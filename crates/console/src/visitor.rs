//! The API as the person at the browser may use it.

use std::convert::Infallible;

use axum::{
    extract::FromRequestParts,
    http::{Method, StatusCode, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;
use maud::{Markup, html};
use skillet_proto::v1::{
    registry_client::RegistryClient, skills_client::SkillsClient, tickets_client::TicketsClient,
};
use tonic::{
    Code, Status,
    service::{Routes, interceptor::InterceptedService},
};

use crate::{
    Console, HOME,
    layout::{self, Section},
    pages::sign_in,
    parts,
    session::{Credential, SessionId},
};

pub const COOKIE: &str = "skillet_session";
const MAX_ANSWER_BYTES: usize = 128 << 20;

type Api = InterceptedService<Routes, Credential>;

pub struct Visitor {
    api: Api,
    has_credential: bool,
    /// Where to go on after signing in.
    wanted: String,
}

impl FromRequestParts<Console> for Visitor {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, console: &Console) -> Result<Self, Infallible> {
        let cookies = CookieJar::from_headers(&request.headers);
        let wanted = request.uri.path_and_query().filter(|_| request.method == Method::GET);
        let wanted = wanted.map_or(request.uri.path(), |wanted| wanted.as_str());
        let session = cookies.get(COOKIE).map(|cookie| SessionId(cookie.value().into()));
        Ok(Self::new(console, session.map_or(Credential::None, Credential::Session), wanted))
    }
}

impl Visitor {
    pub fn new(console: &Console, credential: Credential, wanted: &str) -> Self {
        let is_ours = wanted.starts_with("/console/") && wanted.bytes().all(|byte| byte.is_ascii_graphic());
        Self {
            has_credential: !matches!(credential, Credential::None),
            api: InterceptedService::new(console.api.clone(), credential),
            wanted: if is_ours { wanted } else { HOME }.into(),
        }
    }

    pub fn skills(&self) -> SkillsClient<Api> {
        SkillsClient::new(self.api.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn registry(&self) -> RegistryClient<Api> {
        RegistryClient::new(self.api.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn tickets(&self) -> TicketsClient<Api> {
        TicketsClient::new(self.api.clone()).max_decoding_message_size(MAX_ANSWER_BYTES)
    }

    pub fn page(&self, section: Section, title: &str, content: Result<Markup, Status>) -> Response {
        match content {
            Ok(content) => layout::page(Some(section), title, self.has_credential, content).into_response(),
            Err(status) if status.code() == Code::Unauthenticated => {
                let form = sign_in::form(&self.wanted, self.has_credential.then_some(&status));
                (StatusCode::UNAUTHORIZED, layout::page(None, "Sign in", false, form)).into_response()
            }
            Err(status) => {
                let content = html! { h1 { (title) } (parts::refusal(&status)) };
                (http_status(&status), layout::page(Some(section), title, self.has_credential, content))
                    .into_response()
            }
        }
    }

    /// After a form, so that reloading does not send it again.
    pub fn back(&self) -> Response {
        Redirect::to(&self.wanted).into_response()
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
