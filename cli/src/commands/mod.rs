//! Dispatches each command. A command reads its flags, calls a library, and returns a `Report`.

mod add;
mod arguments;
mod build;
mod calls;
mod capture;
mod check;
mod dev;
mod drill;
mod enrich;
mod eval;
mod export;
mod faults;
mod fleet;
mod local;
mod nats;
mod new;
mod once;
mod private;
mod publish;
mod releases;
mod reload;
mod reports;
mod routes;
mod serve;
mod settings;
mod test;
mod tickets;
mod token;
mod transfers;
mod types;

use clap::Args;
use skillet_client::Client;
use skillet_proto::v1::Action;

use crate::{
    args::{Command, Remote},
    report::{Printer, Report},
};

pub async fn run(command: Command, printer: &Printer) -> anyhow::Result<Report> {
    match command {
        Command::Dev(flags) => dev::dev(flags, printer).await,
        Command::Router(flags) => serve::router(flags, printer).await,
        Command::Worker(flags) => serve::worker(flags, printer).await,
        Command::Mcp(flags) => serve::mcp(flags, printer).await,
        Command::Add(source) => add::add(source).await,
        Command::Enrich(flags) => enrich::enrich(flags).await,
        Command::New(flags) => new::new(flags),
        Command::Schema => Ok(new::schema()),
        Command::Test(flags) => test::test(flags).await,
        Command::Capture(remote) => remote.run(capture::capture).await,
        Command::Publish(flags) => publish::publish(flags).await,
        Command::Canary(it) => releases::release(it.server, it.flags.request()).await,
        Command::Promote(it) => releases::release(it.server, it.flags.request(Action::Promote)).await,
        Command::Rollback(it) => releases::release(it.server, it.flags.request(Action::Rollback)).await,
        Command::Disable(it) => releases::release(it.server, it.flags.request(Action::Disable)).await,
        Command::Enable(it) => releases::release(it.server, it.flags.request(Action::Enable)).await,
        Command::History(remote) => remote.run(releases::history).await,
        Command::Diff(remote) => remote.run(releases::diff).await,
        Command::Stats(remote) => remote.run(reports::stats).await,
        Command::Invocations(remote) => remote.run(reports::invocations).await,
        Command::Golden(remote) => remote.run(reports::golden).await,
        Command::Export(remote) => remote.run(export::export).await,
        Command::Import(it) => export::import(it.server, it.flags).await,
        Command::List(remote) => remote.run(reports::list).await,
        Command::Show(remote) => remote.run(reports::show).await,
        Command::Types(flags) => types::types(flags).await,
        Command::Route(flags) => match &flags.source.skills {
            Some(skills) => local::route(skills, &flags).await,
            None => routes::route(flags).await,
        },
        Command::Invoke(flags) => match &flags.source.skills {
            Some(skills) => Ok(local::invoke(skills, &flags).await),
            None => Ok(calls::invoke(flags).await),
        },
        Command::Explain(remote) => remote.run(routes::explain).await,
        Command::Learn(remote) => remote.run(routes::learn).await,
        Command::Learned(remote) => remote.run(routes::learned).await,
        Command::Forget(remote) => remote.run(routes::forget).await,
        Command::Eval(flags) => eval::eval(flags).await,
        Command::Get(remote) => remote.run(calls::get).await,
        Command::Confirm(remote) => remote.run(calls::confirm).await,
        Command::Tickets(remote) => remote.run(tickets::tickets).await,
        Command::Once(remote) => remote.run(once::once).await,
        Command::Settings(remote) => remote.run(settings::settings).await,
        Command::Token(flags) => token::token(flags),
        Command::Pools(server) => fleet::pools(server).await,
        Command::DeadLetters(remote) => remote.run(fleet::dead_letters).await,
        Command::Restored(nats) => fleet::restored(nats).await,
        Command::Faults(remote) => remote.run(faults::faults).await,
        Command::Drill(flags) => drill::drill(flags).await,
        Command::Cancel(remote) => remote.run(calls::cancel).await,
        Command::Run(flags) => Ok(local::run(flags).await),
        Command::Check(flags) => check::check(flags).await,
        Command::Build(flags) => build::build(flags).await,
        Command::CompileComponent => anyhow::bail!("this command runs before the runtime starts"),
    }
}

impl<T: Args> Remote<T> {
    async fn run(self, command: impl AsyncFn(Client, T) -> anyhow::Result<Report>) -> anyhow::Result<Report> {
        command(self.server.connect().await?, self.flags).await
    }
}
