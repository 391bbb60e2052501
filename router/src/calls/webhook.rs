//! Announces each ticket, and each confirmation that is asked of an operator. Requests are signed as the
//! Standard Webhooks specification says.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::{Client, Url, header::CONTENT_TYPE, redirect::Policy};
use serde_json::{Value, json};
use sha2::Sha256;
use skillet_engine::{NotificationAction, Record};
use skillet_skill::text::clip;
use skillet_store::{Entry, Error, Store};
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(10);
/// If a router dies while it sends, another router sends again after this long.
const LEASE: Duration = Duration::from_secs(12);
const MAX_CONCURRENT_SENDS: usize = 16;

pub struct Webhook {
    url: Url,
    /// The scheme, host and port at which people open the console, if that is known.
    console: Option<String>,
    signer: Hmac<Sha256>,
    client: Client,
    permits: Arc<Semaphore>,
}

struct Event {
    /// The same for each delivery of the event.
    id: String,
    body: Value,
}

impl Webhook {
    /// Errors never quote the URL, which is often a secret itself.
    pub fn new(url: &str, secret: &str, console: Option<String>) -> anyhow::Result<Self> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // The specification's libraries decode a secret whether or not it has the prefix.
        let encoded = secret.trim().strip_prefix("whsec_").unwrap_or(secret.trim());
        let key = STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok().context(
            "the webhook's secret must be Base64; make one with: echo whsec_$(openssl rand -base64 32)",
        )?;
        ensure!(!key.is_empty(), "the webhook's secret is empty");
        Ok(Self {
            url: url.context("write the webhook as an http:// or https:// URL")?,
            console,
            signer: Hmac::new_from_slice(&key)?,
            client: Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build()?,
            permits: Semaphore::new(MAX_CONCURRENT_SENDS).into(),
        })
    }

    /// Starts announcing what the call waits for if that is due, and returns when to look at this revision again.
    pub(super) async fn announce(
        self: &Arc<Self>,
        store: &Store,
        entry: Entry,
    ) -> Result<Option<Duration>, Error> {
        let soon = Ok(Some(Duration::from_secs(1)));
        let begun = match entry.record.begin_notification(LEASE, store.now()) {
            NotificationAction::Send(begun) => *begun,
            NotificationAction::Wait(delay) => return Ok(Some(delay)),
            NotificationAction::Nothing => return Ok(None),
        };
        let Ok(permit) = self.permits.clone().try_acquire_owned() else { return soon };
        let Some(entry) = store.ledger.replace(entry.revision, begun).await? else { return soon };
        let webhook = self.clone();
        let store = store.clone();
        // A slow receiver must not hold up the sweeper.
        tokio::spawn(async move {
            let (notice, notification) = entry.record.unannounced()?;
            let event = webhook.event(&entry.record)?;
            let sent = webhook.send(&event).await;
            drop(permit);
            if let Err(why) = &sent {
                tracing::warn!(
                    event = event.id,
                    attempt = notification.attempts,
                    "the webhook failed: {why}"
                );
            }
            let end = |record: &Record| record.end_notification(notice, &sent, store.now());
            store.ledger.amend(entry, end).await.ok()
        });
        Ok(None)
    }

    /// An event holds no arguments. Its id includes a time, because a request_id can be used again once its call has
    /// expired, and a receiver must not take that for a repeat.
    fn event(&self, record: &Record) -> Option<Event> {
        let call = &record.call;
        let link = |page: String| self.console.as_ref().map(|origin| format!("{origin}/console/{page}"));
        let mut data = json!({
            "invocation_id": call.id,
            "request_id": call.request_id,
            "caller": call.caller,
            "subject": call.subject,
            "skill": call.pin.name,
            "version": call.pin.version,
        });
        let (kind, id, at) = if let Some((id, ticket)) = record.ticket_id().zip(record.open_ticket()) {
            data["ticket_id"] = id.to_string().into();
            data["cause"] = json!(ticket.cause);
            data["url"] = link(format!("tickets/{id}")).into();
            ("ticket.opened", id.to_string(), ticket.opened_at)
        } else {
            let request = record.open_confirmation()?;
            data["number"] = request.number.into();
            data["step"] =
                json!(request.step.as_ref().map(|step| json!({"path": step.path, "skill": step.skill})));
            data["expires_at"] = json!(record.deadline());
            data["url"] = link(format!("calls/{}", call.id)).into();
            ("confirmation.requested", format!("{}_{}", call.id, request.number), request.asked_at)
        };
        let body = json!({"type": kind, "timestamp": at, "data": data});
        Some(Event { id: format!("{id}_{}", at.as_millisecond()), body })
    }

    async fn send(&self, Event { id: message, body }: &Event) -> Result<(), String> {
        let body = body.to_string();
        let now = Timestamp::now().as_second();
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request.header("webhook-signature", self.sign(message, now, &body));
        match request.header("webhook-id", message).header("webhook-timestamp", now).body(body).send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(format!("the receiver answered {}", response.status())),
            Err(error) => {
                Err(clip(&anyhow::Error::from(error.without_url()).root_cause().to_string(), 200).into())
            }
        }
    }

    fn sign(&self, message: &str, timestamp: i64, body: &str) -> String {
        let tag = self.signer.clone().chain_update(format!("{message}.{timestamp}.{body}")).finalize();
        format!("v1,{}", STANDARD.encode(tag.into_bytes()))
    }
}
