//! The same routes and calls through gRPC, HTTP, MCP and each client.

mod clients;
mod wire;
mod work;

use std::{sync::Arc, time::Duration};

use clients::ClientProcess;
use wire::{Grpc, Http, Mcp};
use work::Work;

use crate::{
    figures::{Figures, median},
    load::{IN_FLIGHT, PAYLOAD_BYTES, Sample, SharedTarget, closed_loop, cool_down},
    nats::Storage,
    routing,
    setup::Setup,
    stack::{Stack, echo},
};

/// Arguments may have 512 KiB, so a call moves a megabyte by returning what it gets.
const LARGE_CALL_BYTES: usize = 500_000;
/// A context may have 64 KiB, which makes the largest request to route.
const LARGE_ROUTE_BYTES: usize = 60_000;
/// This many routes or large calls keep the processors busy.
const FEW_IN_FLIGHT: usize = 8;

enum Driver {
    Wire(SharedTarget),
    Client(usize),
}

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let model = setup.model.as_ref().map_or("none".into(), |model| model.display().to_string());
    let mut stack = Stack::start(setup, Storage::Fsync, &model).await?;
    stack.api.publish(echo("echo"), setup.guest("bench")?).await?;
    for skill in routing::rows("skills")? {
        stack.api.publish(skill, setup.guest("bench")?).await?;
    }
    stack.add_worker(&[]).await?;
    let queries: Arc<[String]> = routing::queries()?.into();
    let route = |bytes| Work::Route { queries: queries.clone(), context: conversation(&queries, bytes) };
    let mut clients = ClientProcess::start_all(setup, &stack)?;
    for (name, work, callers) in [
        ("invoke_small", Work::Invoke { bytes: PAYLOAD_BYTES }, IN_FLIGHT),
        ("invoke_large", Work::Invoke { bytes: LARGE_CALL_BYTES }, FEW_IN_FLIGHT),
        ("route_small", route(PAYLOAD_BYTES), FEW_IN_FLIGHT),
        ("route_large", route(LARGE_ROUTE_BYTES), FEW_IN_FLIGHT),
    ] {
        let mut drivers = vec![
            ("grpc", Driver::Wire(Arc::new(Grpc::new(&stack, work.clone())))),
            ("http", Driver::Wire(Arc::new(Http::new(&stack, work.clone())?))),
            ("mcp", Driver::Wire(Arc::new(Mcp(Http::new(&stack, work.clone())?)))),
        ];
        drivers.extend(clients.iter().enumerate().map(|(at, client)| (client.name, Driver::Client(at))));
        let mut sample =
            async |driver: &Driver, callers: usize, length: Duration| -> anyhow::Result<Sample> {
                let sample = match driver {
                    Driver::Wire(target) => closed_loop(target, callers, length).await,
                    Driver::Client(at) => clients[*at].closed_loop(&work, callers, length).await,
                };
                cool_down(setup).await;
                sample
            };
        let mut rates = vec![Vec::new(); drivers.len()];
        for (interface, driver) in &drivers {
            sample(driver, callers, setup.turn / 3).await?;
            figures
                .record(format!("{name}_{interface}_p50_ms"), sample(driver, 1, setup.turn / 3).await?.p50());
        }
        for _ in 0..setup.rounds {
            for ((_, driver), rates) in drivers.iter().zip(&mut rates) {
                rates.push(sample(driver, callers, setup.turn / 2).await?.per_second());
            }
        }
        figures.record(format!("{name}_grpc_per_second"), median(&rates[0]));
        for ((interface, _), own) in drivers.iter().zip(&rates).skip(1) {
            figures.record_ratio(format!("{name}_{interface}_vs_grpc"), own, &rates[0]);
        }
    }
    Ok(())
}

/// Returns turns of about this many bytes in all.
fn conversation(queries: &[String], bytes: usize) -> String {
    let mut context = String::new();
    let mut said = queries.iter().cycle();
    while let Some(query) = said.next().filter(|_| context.len() + 100 < bytes) {
        context += &format!("user: {query}\nassistant: Here is what I found.\n");
    }
    context
}
