//! Resolves many tickets in one request. Each is resolved, or refused, exactly as it would be alone.

use futures::{StreamExt, stream};
use skillet_engine::Record;
use skillet_skill::Problem;

use super::{TicketAction, Tickets};
use crate::{access::Caller, problems::invalid};

const MAX_RESOLUTIONS: usize = 200;
const CONCURRENT_RESOLUTIONS: usize = 16;

pub(crate) struct AskedResolution {
    pub ticket_id: String,
    pub action: Result<TicketAction, Problem>,
    pub note: String,
}

impl Tickets {
    /// Returns one result for each resolution, in the same order. A failure stops no other resolution.
    pub async fn resolve_all(
        &self,
        caller: &Caller,
        asked: Vec<AskedResolution>,
        dry_run: bool,
    ) -> Result<Vec<Result<Record, Problem>>, Problem> {
        if asked.len() > MAX_RESOLUTIONS {
            let message =
                format!("The request has {} resolutions, over the limit of {MAX_RESOLUTIONS}.", asked.len());
            return Err(invalid(message, "Send them in several requests. None was applied."));
        }
        let resolve = |AskedResolution { ticket_id, action, note }| async move {
            Ok(self.resolve(caller, &ticket_id, action?, note, dry_run).await?.record)
        };
        Ok(stream::iter(asked).map(resolve).buffered(CONCURRENT_RESOLUTIONS).collect().await)
    }
}
