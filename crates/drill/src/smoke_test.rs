//! Calls each skill before any fault, because a skill that fails with no fault would prove nothing.

use std::sync::Arc;

use anyhow::{Context, bail};
use skillet_proto::v1;
use skillet_skill::Code;

use crate::{
    deployment::{ATTEMPT_TIMEOUT, to_error},
    load::Load,
};

/// How many calls of a skill are tried, to find one that needs no confirmation.
const MAX_TRIES: usize = 20;

/// Returns the drill's name as a caller.
pub(crate) async fn smoke_test(load: &Arc<Load>) -> anyhow::Result<String> {
    let mut caller = String::new();
    for (index, spec) in load.specs.iter().enumerate() {
        let skill = &spec.skill;
        tracing::info!("calling {skill} with no fault; that needs a worker of its pool");
        let call = first_unconfirmed(load, index).await?.with_context(|| {
            format!(
                "`{skill}` needs confirmation, which a drill does not give; send arguments that need none"
            )
        })?;
        if call.state() != v1::State::Succeeded {
            let state = call.state().label();
            let cause = call.problem.or(call.degraded.and_then(|degraded| degraded.cause));
            let is_done = cause.as_ref().is_some_and(|cause| cause.code == Code::ALREADY_DONE.as_str());
            let hint =
                if is_done { " For keys that no earlier drill has used, use `{{ run }}`." } else { "" };
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            bail!("with no fault, a call of `{skill}` is {state}{cause}{hint}");
        }
        caller = call.caller;
    }
    Ok(caller)
}

/// Makes calls of one source until one needs no confirmation, and returns that call.
async fn first_unconfirmed(load: &Arc<Load>, source: usize) -> anyhow::Result<Option<v1::Invocation>> {
    for _ in 0..MAX_TRIES {
        let Some(spec) = load.sample(source)? else { break };
        let number = load.clone().call(spec.clone(), fastrand::Rng::with_seed(0)).await;
        // Repeating the request returns the result, or the reason why there is none.
        let request = load.request(&spec, number);
        let call = load.deployment.failover(request, ATTEMPT_TIMEOUT).await.map_err(to_error)?;
        load.log.record_answer(number, &call);
        if call.state() != v1::State::NeedsConfirmation {
            return Ok(Some(call));
        }
        load.log.record_answer(number, &load.deployment.cancel(call.invocation_id).await?);
    }
    Ok(None)
}
