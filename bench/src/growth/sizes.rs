//! Arguments and outputs at 10, 100 and 1,000 times the usual size.

use crate::{
    figures::{Figures, median},
    load::{IN_FLIGHT, PAYLOAD_BYTES, Sample, interleave},
    nats::Storage,
    setup::Setup,
    stack::Stack,
};

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let stack = Stack::serving(setup, Storage::NoFsync).await?;
    let factors = [1, 10, 100, 1000];
    let targets = factors.map(|factor| stack.api.target("echo", factor * PAYLOAD_BYTES));
    let rates = interleave(setup, targets.each_ref(), IN_FLIGHT, Sample::per_second).await?;
    let times = interleave(setup, targets.each_ref(), 1, Sample::p50).await?;
    for (factor, (rates, times)) in factors.iter().zip(rates.iter().zip(&times)) {
        figures.record(format!("size_{factor}x_per_second"), median(rates));
        figures.record(format!("size_{factor}x_p50_ms"), median(times));
    }
    Ok(())
}
