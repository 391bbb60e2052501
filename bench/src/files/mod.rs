//! Files: their transfer against plain HTTP, a reconciliation against pandas, and a warm call in each language.

mod languages;
mod reconcile;
mod transfer;

use crate::{figures::Figures, nats::Storage, setup::Setup, stack::Stack};

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let stack = Stack::serving(setup, Storage::Fsync).await?;
    transfer::measure(setup, &stack, figures).await?;
    reconcile::measure(setup, &stack, figures).await?;
    languages::measure(setup, &stack, figures).await
}
