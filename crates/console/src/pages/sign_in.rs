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
use maud::{Markup, html};
use serde::Deserialize;
use skillet_proto::{Bearer, v1::ListSkillsRequest};
use tonic::Status;

use crate::{
    Console, HOME,
    layout::Section,
    parts,
    session::{Credential, SessionId},
    visitor::{COOKIE, Visitor},
};

#[derive(Deserialize)]
pub struct Credentials {
    token: String,
    wanted: String,
}

pub fn form(wanted: &str, refusal: Option<&Status>) -> Markup {
    html! {
        form.card.narrow method="post" action="/console/sign-in" {
            h1 { "Sign in" }
            @if let Some(status) = refusal { (parts::refusal(status)) }
            input type="hidden" name="wanted" value=(wanted);
            label { "Token" input type="password" name="token" required autofocus; }
            p.muted { "The one that you use with the command line. An operator makes it with " code { "skillet token" } "." }
            div.row { button.primary { "Sign in" } }
        }
    }
}

pub async fn sign_in(
    State(console): State<Console>,
    headers: HeaderMap,
    cookies: CookieJar,
    Form(sent): Form<Credentials>,
) -> Response {
    let token = sent.token.trim();
    let visitor =
        Visitor::new(&console, Credential::Token(Bearer::new(token).unwrap_or_default()), &sent.wanted);
    let opened = async {
        visitor.registry().list_skills(ListSkillsRequest { page_size: 1, ..Default::default() }).await?;
        console.sessions.open(token).await
    };
    let SessionId(session) = match opened.await {
        Ok(session) => session,
        Err(status) => return visitor.page(Section::Waiting, "Sign in", Err(status)),
    };
    let has_tls = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    // Lax lets a link in an alert open signed in, and no GET changes anything.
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
