//! Dispatches each command. A command reads its flags, calls a library, and returns a `Report`.

mod arguments;
mod build;
mod calls;
mod capture;
mod check;
mod dev;
mod drill;
mod eval;
mod export;
mod fleet;
mod learning;
mod local;
mod mcp;
mod nats;
mod new;
mod private;
mod publish;
mod registry;
mod releases;
mod reload;
mod reports;
mod restored;
mod serve;
mod test;
mod tickets;
mod token;

use skillet_proto::v1::Action;

use crate::{
    args::Command,
    report::{Printer, Report},
};

pub async fn run(command: Command, printer: &Printer) -> anyhow::Result<Report> {
    match command {
        Command::Dev(flags) => dev::dev(flags, printer).await,
        Command::Router(flags) => serve::router(flags, printer).await,
        Command::Worker(flags) => serve::worker(flags, printer).await,
        Command::Mcp(flags) => mcp::mcp(flags, printer).await,
        Command::New(flags) => new::new(flags),
        Command::Schema => Ok(new::schema()),
        Command::Test(flags) => test::test(flags).await,
        Command::Capture(flags) => capture::capture(flags).await,
        Command::Publish(flags) => publish::publish(flags).await,
        Command::Canary(flags) => releases::canary(flags).await,
        Command::Promote(flags) => releases::gated(flags, Action::Promote, Default::default()).await,
        Command::Rollback(flags) => releases::gated(flags, Action::Rollback, Default::default()).await,
        Command::Disable(flags) => releases::release(flags, Action::Disable, Default::default()).await,
        Command::Enable(flags) => releases::gated(flags, Action::Enable, Default::default()).await,
        Command::History(flags) => releases::history(flags).await,
        Command::Diff(flags) => releases::diff(flags).await,
        Command::Stats(flags) => reports::stats(flags).await,
        Command::Invocations(flags) => reports::invocations(flags).await,
        Command::Golden(flags) => reports::golden(flags).await,
        Command::Export(flags) => export::export(flags).await,
        Command::Import(flags) => export::import(flags).await,
        Command::List(flags) => registry::list(flags).await,
        Command::Show(flags) => registry::show(flags).await,
        Command::Route(flags) => match &flags.source.skills {
            Some(skills) => local::route(skills, &flags).await,
            None => calls::route(flags).await,
        },
        Command::Invoke(flags) => match &flags.source.skills {
            Some(skills) => local::invoke(skills, &flags).await,
            None => calls::invoke(flags).await,
        },
        Command::Explain(flags) => calls::explain(flags).await,
        Command::Learn(flags) => learning::learn(flags).await,
        Command::Learned(flags) => learning::learned(flags).await,
        Command::Forget(flags) => learning::forget(flags).await,
        Command::Eval(flags) => eval::eval(flags).await,
        Command::Get(flags) => calls::get(flags).await,
        Command::Confirm(flags) => calls::confirm(flags).await,
        Command::Tickets(flags) => tickets::tickets(flags).await,
        Command::Token(flags) => token::token(flags),
        Command::Pools(server) => fleet::pools(server).await,
        Command::DeadLetters(flags) => fleet::dead_letters(flags).await,
        Command::Restored(nats) => restored::restored(nats).await,
        Command::Faults(flags) => fleet::faults(flags).await,
        Command::Drill(flags) => drill::drill(flags).await,
        Command::Cancel(flags) => calls::cancel(flags).await,
        Command::Run(flags) => local::run(flags).await,
        Command::Check(flags) => check::check(flags).await,
        Command::Build(flags) => build::build(flags).await,
        Command::CompileComponent => anyhow::bail!("this command runs before the runtime starts"),
    }
}
