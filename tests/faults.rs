//! Injected faults affect only their scope, and expire.

use std::time::Duration;

use v1::{FaultType, faults_client::FaultsClient};

use crate::support::{guests::*, *};

async fn inject(api: &Api, rule: v1::FaultRule, seconds: u64) -> Result<v1::Fault, tonic::Status> {
    let request =
        v1::InjectFaultRequest { rule: Some(rule), duration: Duration::from_secs(seconds).try_into().ok() };
    Ok(FaultsClient::new(api.connection()).inject_fault(request).await?.into_inner())
}

async fn until_hit(api: &Api, id: &str, calls: usize) {
    until("its hits are noted", async || {
        let fault =
            FaultsClient::new(api.connection()).get_fault(v1::GetFaultRequest { fault_id: id.into() }).await;
        (fault.unwrap().get_ref().hit_invocation_ids.len() == calls).then_some(())
    })
    .await;
}

fn outage(skill: &str) -> v1::FaultRule {
    v1::FaultRule { r#type: FaultType::UpstreamError.into(), skill: skill.into(), ..Default::default() }
}

#[tokio::test]
async fn a_fault_needs_permission_a_scope_and_a_duration() {
    let stack = Stack::single().await;
    let ((_off, closed), (_on, api)) = tokio::join!(stack.router(&[]), stack.router(&["--allow-faults"]));
    api.publish_probe("probe", "").await;
    assert_eq!(code(&inject(&closed, outage("probe"), 5).await.unwrap_err()), "FAULTS_OFF");
    for (rule, seconds, words) in [
        (outage(""), 5, "no scope"),
        (outage("probe"), 0, "end by itself"),
        (outage("probe"), 3601, "end by itself"),
        (outage("prob"), 5, "Did you mean `probe`?"),
        (v1::FaultRule { share: f64::NAN, ..outage("probe") }, 5, "`share`"),
        (v1::FaultRule { reads: true, ..outage("probe") }, 5, "`reads`"),
        (v1::FaultRule { status: 200, ..outage("probe") }, 5, "`status`"),
        (v1::FaultRule { r#type: FaultType::SlowSkill.into(), ..outage("probe") }, 5, "`delay`"),
    ] {
        let status = inject(&api, rule, seconds).await.unwrap_err();
        assert!(status.message().contains(words), "{status:?}");
    }
}

#[tokio::test]
async fn a_fault_hits_only_its_scope_opens_no_circuit_for_others_and_expires() {
    let (stack, upstream) = (Stack::single().await, Upstream::start(|_, _| Reply::Body("well".into())));
    let (_router, api) = stack.router(&["--allow-faults"]).await;
    let worker = stack.worker(&[&upstream.grant()[..], &["--allow-faults"]].concat()).await;
    let _unwilling = stack.worker(&[&upstream.grant()[..], &["--pool", "safe"]].concat()).await;
    let reach = upstream.dependency();
    api.publish_dir(&SkillDir::with(&[
        ("hit", &reach),
        ("spared", &reach),
        ("elsewhere", &format!("{reach}pool: safe")),
    ]));
    let state = async |skill: &str| {
        api.invoke(call(skill, "", json!({"requests": [{"url": upstream.at("/")}]}))).await.state()
    };
    let applied = async |rule, seconds| {
        let id = inject(&api, rule, seconds).await.unwrap().fault_id;
        worker.wait_for_log(&["an injected fault is active", &id]).await;
        id
    };

    applied(v1::FaultRule { caller: "somebody".into(), ..outage("spared") }, 600).await;
    applied(v1::FaultRule { pool: "safe".into(), ..outage("") }, 600).await;
    let id = applied(v1::FaultRule { caller: "anonymous".into(), ..outage("hit") }, 600).await;
    for _ in 0..8 {
        assert_eq!(state("hit").await, State::Failed);
    }
    assert_eq!((upstream.received("/").len(), worker.logged(&["circuit opened"])), (0, 0));
    assert_eq!([state("spared").await, state("elsewhere").await], [State::Succeeded; 2]);
    until_hit(&api, &id, 8).await;

    let ended = api.cli(&["faults", "--json", "--end", "all"]).json(0);
    assert_eq!((ended["ended"].as_array().unwrap().len(), &ended["faults"]), (3, &json!([])));
    until("it is over", async || (state("hit").await == State::Succeeded).then_some(())).await;
    let delay = Duration::from_secs(600).try_into().ok();
    let id = applied(v1::FaultRule { r#type: FaultType::DelayJob.into(), delay, ..outage("hit") }, 600).await;
    api.submit(call("hit", "delayed", "{}")).await;
    until_hit(&api, &id, 1).await;
    api.cli(&["faults", "--json", "--end", &id]).json(0);
    assert_eq!(api.result("delayed").await.state(), State::Succeeded);

    applied(v1::FaultRule { caller: "anonymous".into(), ..outage("") }, 2).await;
    until("it has expired", async || {
        (api.cli(&["faults", "--json"]).json(0)["faults"] == json!([])).then_some(())
    })
    .await;
    assert_eq!(state("hit").await, State::Succeeded);
}
