//! A stdio server is restarted after every kind of fault, and leaves no process behind.

use rustix::process::{Signal, kill_process};

use super::*;
use crate::access::SecuredStack;

#[tokio::test]
async fn a_server_that_hangs_floods_or_dies_is_ended_with_its_children_and_started_again() {
    let tools = Tools::new("stdio").await;
    let Deployed { api, .. } = &tools.deploy().await;
    assert!(tools.received("start").is_empty(), "a publish starts no server");
    let faults =
        [("line", "a line of over"), ("notifications", "flood"), ("stderr", "flood"), ("die", "has exited")];
    for (what, words) in faults {
        api.invoke(asks("read", "")).await.output();
        assert_eq!(tools.running().len(), 3);
        assert_failed(&api.invoke(asks("read", what)).await, "SKILL_UNAVAILABLE", words);
        tools.wait_until_none_runs().await;
    }
    api.invoke(asks("read", "")).await.output();
    let hung = api.submit(asks("hasty", "hang")).await;
    assert_failed(
        &api.wait_until(&hung.request_id, State::AwaitingHuman).await,
        "OUTCOME_UNKNOWN",
        "did not answer",
    );
    tools.wait_until_none_runs().await;

    // A server that dies between calls costs no call anything.
    let pid = api.invoke(asks("write", "")).await.output()["pid"].as_i64().unwrap();
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
    tools.wait_until_none_runs().await;
    api.invoke(asks("write", "")).await.output();
    assert_eq!(tools.received("start").len(), 7);
}

#[tokio::test]
async fn no_process_outlives_a_run_or_a_worker() {
    let tools = Tools::new("stdio").await;
    tools.folder.write("stubborn", "");
    tools.run(0, "read", "");
    assert_eq!((tools.received("start").len(), tools.running()), (1, vec![]));

    let Deployed { api, worker, .. } = &mut tools.deploy().await;
    api.invoke(asks("read", "")).await.output();
    worker.signal(Signal::TERM);
    assert_eq!(worker.exit_code().await, Some(0));
    assert_eq!((tools.received("start").len(), tools.running()), (2, vec![]));
}

#[tokio::test]
async fn a_slow_start_goes_on_after_its_call_has_failed_and_leaves_no_doubt() {
    let tools = Tools::new("stdio").await;
    tools.folder.write("slow", "");
    let Deployed { api, .. } = &tools.deploy().await;
    assert_failed(&api.invoke(asks("hasty", "first")).await, "NETWORK_TIMEOUT", "did not finish starting");
    tools.folder.write("go", "");
    api.invoke(asks("write", "second")).await.output();
    assert_eq!((tools.received("start").len(), tools.received("tools/call").len()), (1, 1));
}

#[tokio::test]
async fn each_caller_has_its_own_server_and_a_hung_call_spoils_no_other() {
    let tools = Tools::new("stdio").await;
    let secured = SecuredStack::start(&[("ann", "roles: [agent]"), ("bob", "roles: [agent]")], &[]).await;
    let _worker = secured.stack.worker(&tools.grant()).await;
    for skill in ["hasty", "write"] {
        secured.of("ops").force_publish(&format!("{}/{skill}", tools.folder.root())).json(0);
    }
    let (ann, bob) = (secured.of("ann"), secured.of("bob"));
    let pid = async |api: &Api| api.invoke(asks("write", "")).await.output()["pid"].clone();
    let (anns, bobs) = (pid(&ann).await, pid(&bob).await);
    assert!(anns != bobs && anns == pid(&ann).await);

    let (own, other) = (ann.submit(asks("write", "wait")).await, bob.submit(asks("write", "wait")).await);
    until("both calls have started", async || (tools.calls_to("wait").len() == 2).then_some(())).await;
    let hung = ann.submit(asks("hasty", "hang")).await;
    ann.wait_until(&hung.request_id, State::AwaitingHuman).await;
    assert!(pid(&ann).await != anns && pid(&bob).await == bobs);
    tools.folder.write("go", "");
    assert_eq!(ann.result(&own.request_id).await.output()["pid"], anns);
    assert_eq!(bob.result(&other.request_id).await.output()["pid"], bobs);
    until("the hung server has ended", async || (tools.running().len() == 6).then_some(())).await;
}
