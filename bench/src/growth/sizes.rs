//! Arguments and outputs at 10, 100 and 1,000 times the usual size.

use crate::{
    Setup,
    figures::{Figures, median},
    load::{IN_FLIGHT, Sample, USUAL_BYTES, in_turns},
    nats::Storage,
    stack::Stack,
};

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let (stack, factors) = (Stack::serving(setup, Storage::NoFsync).await?, [1, 10, 100, 1000]);
    let sides = factors.map(|factor| stack.api.side("echo", factor * USUAL_BYTES));
    let rates = in_turns(setup, sides.each_ref(), IN_FLIGHT, Sample::per_second).await?;
    let times = in_turns(setup, sides.each_ref(), 1, Sample::p50).await?;
    for (factor, (rates, times)) in factors.iter().zip(rates.iter().zip(&times)) {
        figures.note(format!("size_{factor}x_per_second"), median(rates));
        figures.note(format!("size_{factor}x_p50_ms"), median(times));
    }
    Ok(())
}
