//! Announces each ticket, signed as the Standard Webhooks specification says.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::{Client, Url, header::CONTENT_TYPE, redirect::Policy};
use serde_json::json;
use sha2::Sha256;
use skillet_engine::{NotificationAction, Record, Ticket, TicketId};
use skillet_skill::text::clip;
use skillet_store::{Entry, Error, Store};
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(10);
/// If a router dies while it sends, another router sends again after this long.
const LEASE: Duration = Duration::from_secs(12);
const MAX_CONCURRENT_SENDS: usize = 16;

pub struct Webhook {
    url: Url,
    signer: Hmac<Sha256>,
    client: Client,
    permits: Arc<Semaphore>,
}

impl Webhook {
    /// Errors never quote the URL, which is often a secret itself.
    pub fn new(url: &str, secret: &str) -> anyhow::Result<Self> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // The specification's libraries decode a secret whether or not it has the prefix.
        let encoded = secret.trim().strip_prefix("whsec_").unwrap_or(secret.trim());
        let key = STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok().context(
            "the webhook's secret must be Base64; make one with: echo whsec_$(openssl rand -base64 32)",
        )?;
        ensure!(!key.is_empty(), "the webhook's secret is empty");
        Ok(Self {
            url: url.context("write the webhook as an http:// or https:// URL")?,
            signer: Hmac::new_from_slice(&key)?,
            client: Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build()?,
            permits: Semaphore::new(MAX_CONCURRENT_SENDS).into(),
        })
    }

    /// Starts sending the entry's open ticket if that is due, and returns when to look at this revision again.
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
            let (id, ticket) = entry.record.ticket_id().zip(entry.record.open_ticket())?;
            let sent = webhook.send(&id, ticket, &entry.record).await;
            drop(permit);
            if let Err(why) = &sent {
                tracing::warn!(ticket = %id, attempt = ticket.notification.attempts, "the webhook failed: {why}");
            }
            let end = |record: &Record| record.end_notification(id.number, &sent, store.now());
            store.ledger.update(entry, end).await.ok()
        });
        Ok(None)
    }

    async fn send(&self, id: &TicketId, ticket: &Ticket, Record { call, .. }: &Record) -> Result<(), String> {
        let data = json!({
            "ticket_id": id.to_string(),
            "invocation_id": call.id,
            "request_id": call.request_id,
            "caller": call.caller,
            "subject": call.subject,
            "skill": call.pin.name,
            "version": call.pin.version,
            "cause": ticket.cause,
        });
        let body = json!({"type": "ticket.opened", "timestamp": ticket.opened_at, "data": data}).to_string();
        // A request_id can be used again once its call has expired, and a receiver must not take that for a repeat.
        let message = format!("{id}_{}", ticket.opened_at.as_millisecond());
        let now = Timestamp::now().as_second();
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request.header("webhook-signature", self.sign(&message, now, &body));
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
