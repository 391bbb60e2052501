//! Reads a stored record. The first release kept one confirmation and one cancellation in fields of their own, and
//! each resolution in its ticket. They are read into the record's history.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::value::RawValue;
use skillet_skill::{Confirm, Demand};

use crate::{ConfirmationRequest, Ending, Intervention, Record, Resolution, Signature, format::FIRST_FORMAT};

#[derive(Deserialize)]
struct People {
    confirmation: Option<Signature>,
    cancellation: Option<Signature>,
    ticket: Option<ResolvedTicket>,
    #[serde(default)]
    earlier_tickets: Vec<ResolvedTicket>,
}

#[derive(Deserialize)]
struct ResolvedTicket {
    number: u32,
    opened_at: Timestamp,
    resolution: Option<Resolution>,
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read(<&RawValue>::deserialize(deserializer)?.get()).map_err(D::Error::custom)
    }
}

fn read(json: &str) -> serde_json::Result<Record> {
    // This is the derived function, which `remote` makes an inherent one.
    let mut record = Record::deserialize(&mut serde_json::Deserializer::from_str(json))?;
    let by = record.call.pin.confirm;
    let was_cancelled = record.outcome().is_some_and(|outcome| outcome.ending == Ending::Cancelled);
    let involved_people = by != Confirm::None || record.ticket.is_some() || was_cancelled;
    if record.format != FIRST_FORMAT || !record.history.is_empty() || !involved_people {
        return Ok(record);
    }
    let People { confirmation, cancellation, ticket, earlier_tickets } = serde_json::from_str(json)?;
    if by != Confirm::None {
        let first = ConfirmationRequest::first(Demand { by, ..Demand::default() }, record.call.accepted_at);
        let request = record.confirmation_request.get_or_insert(first.into());
        record.history.extend(confirmation.map(|it| Intervention::Confirm(request.answered(it))));
    }
    record.history.extend(cancellation.map(Intervention::Cancel));
    for ResolvedTicket { number: ticket, opened_at, resolution } in earlier_tickets.into_iter().chain(ticket)
    {
        record.history.extend(resolution.map(|resolution| Intervention::Resolve {
            ticket,
            opened_at,
            resolution,
        }));
    }
    record.history.sort_by_key(Intervention::at);
    // A call that was run again after a restore has waited for its confirmation only since then.
    if let Some(latest) =
        record.history.last().map(Intervention::at).filter(|_| record.open_confirmation().is_some())
    {
        record.ask_again_if_unconfirmed(latest);
    }
    Ok(record)
}
