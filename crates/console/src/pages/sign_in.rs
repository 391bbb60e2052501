//! Signing in with a token, and signing out. The cookie holds a session id and never the token.

use axum::{
    Form,
    extract::State,
    http::{HeaderMap, header::ORIGIN},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use serde::Deserialize;
use skillet_proto::{SessionId, v1::ListSkillsRequest};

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
    let token = form.token.trim();
    let visitor = Visitor::new(console.client.clone().with_token(token), true, &form.return_to);
    let opened = async {
        // Every role may list skills, so this request only checks the token.
        visitor.send(ListSkillsRequest { page_size: 1, ..Default::default() }).await?;
        console.sessions.open(token).await
    };
    let SessionId(session) = match opened.await {
        Ok(session) => session,
        Err(status) => return visitor.page(Section::Waiting, "Sign in", Err(status)),
    };
    let has_tls = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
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
