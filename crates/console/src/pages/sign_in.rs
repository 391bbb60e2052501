//! Signing in with a token, and signing out. The cookie holds a session id and never the token.

use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, header::ORIGIN},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use serde::Deserialize;
use skillet_proto::{SessionId, v1::ListSkillsRequest};
use tonic::Code;
use url::{Host, Url};

use crate::{
    console::Console,
    layout::Section,
    visitor::{COOKIE, HOME, Visitor},
};

#[derive(Deserialize)]
pub struct SignInForm {
    token: String,
    #[serde(rename = "wanted")]
    return_to: String,
}

pub async fn sign_in(
    State(console): State<Console>,
    headers: HeaderMap,
    cookies: CookieJar,
    Form(form): Form<SignInForm>,
) -> Response {
    let origin = headers.get(ORIGIN).and_then(|origin| Url::parse(origin.to_str().ok()?).ok());
    let has_tls = origin.as_ref().is_some_and(|origin| origin.scheme() == "https");
    // Without TLS, a browser sends a cookie to every port of its host, which others may share unless it is loopback.
    if !has_tls && !origin.is_some_and(|origin| is_loopback(&origin)) {
        let why = "Signing in needs HTTPS. Give the router --tls-cert, put a proxy with TLS in front of it, or forward its port to localhost.";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    let token = form.token.trim();
    let visitor = Visitor::new(console.client.clone().with_token(token), true, &form.return_to);
    let opened = async {
        // This request only checks the token. A caller whose role may not list skills has still been recognised.
        let listed = visitor.send(ListSkillsRequest { page_size: 1, ..Default::default() }).await;
        if let Some(status) = listed.err().filter(|status| status.code() != Code::PermissionDenied) {
            return Err(status);
        }
        console.sessions.open(token).await
    };
    let SessionId(session) = match opened.await {
        Ok(session) => session,
        Err(status) => return visitor.page(Section::Waiting, "Sign in", Err(status)),
    };
    // `SameSite=Lax` lets a link in an alert open while signed in. That is safe, because no GET changes anything.
    let cookie = Cookie::build((COOKIE, session))
        .path("/console")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(has_tls);
    (cookies.add(cookie), visitor.back()).into_response()
}

/// The cookie stays if the session cannot be ended, so that the visitor can try again.
pub async fn sign_out(State(console): State<Console>, visitor: Visitor, cookies: CookieJar) -> Response {
    if let Some(cookie) = cookies.get(COOKIE)
        && let Err(status) = console.sessions.close(&SessionId(cookie.value().into())).await
    {
        return visitor.page(Section::Waiting, "Not signed out", Err(status));
    }
    (cookies.remove(Cookie::build(COOKIE).path("/console")), Redirect::to(HOME)).into_response()
}

fn is_loopback(origin: &Url) -> bool {
    match origin.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
