//! Misbehaving guests on a real worker, beside healthy ones.

use std::{cell::Cell, net::TcpListener};

use futures::future::join_all;

use crate::support::{guests::*, *};

#[tokio::test]
async fn each_hostile_guest_gets_its_code_while_healthy_calls_go_on() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let worker = stack.worker(&[]).await;
    api.publish_probe("probe", "").await;
    api.publish_probe("brief", "timeout_seconds: 1\nlimits: {fuel: 9e15}").await;
    for (name, component) in [
        ("many_memories", command("", &"(memory 1)".repeat(50))),
        // Each memory is 32 MiB, and within the limit on its own.
        ("memories_that_add_up", command("", &"(memory 512)".repeat(3))),
        ("huge_table", command("", "(table 10000000 funcref)")),
        ("spins_at_start", command("", "(func $spin (loop br 0)) (start $spin)")),
        ("imports_unknown", command(r#"(import "launch" (func))"#, "")),
        ("returns_too_much", returning((16 << 20) + 1)),
        ("returns_far_too_much", returning(32 << 20)),
    ] {
        api.try_publish(&manifest(name, "1.0.0", ""), &component).await.unwrap();
    }

    let secret = stack.folder.path().join("secret");
    std::fs::write(&secret, "not for guests").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let act = |action: &str| json!({"action": action, "amount": 500_000});
    let reach = |action: &str, target: &str| json!({"action": action, "target": target});
    let cases = [
        ("probe", act("spin"), "FUEL_EXHAUSTED", "2000000000 units of fuel"),
        ("spins_at_start", json!({}), "FUEL_EXHAUSTED", "fuel"),
        ("brief", act("spin"), "TIMEOUT", "within 1s"),
        ("brief", act("sleep"), "TIMEOUT", "within 1s"),
        ("probe", act("allocate"), "MEMORY_LIMIT", "64.0 MiB"),
        ("many_memories", json!({}), "MEMORY_LIMIT", "50 memories"),
        ("memories_that_add_up", json!({}), "MEMORY_LIMIT", "64.0 MiB"),
        ("huge_table", json!({}), "MEMORY_LIMIT", "10000000 elements"),
        ("probe", act("recurse"), "STACK_OVERFLOW", "recursed"),
        ("probe", act("recurse_with_large_frames"), "STACK_OVERFLOW", "recursed"),
        ("probe", act("panic"), "SKILL_CRASHED", "It said: the probe gave up"),
        ("probe", act("exit"), "SKILL_CRASHED", "exited with an error"),
        ("probe", act("flood_stdout"), "OUTPUT_TOO_LARGE", "16.0 MiB"),
        ("returns_too_much", json!({}), "OUTPUT_TOO_LARGE", "16.0 MiB"),
        ("returns_far_too_much", json!({}), "OUTPUT_TOO_LARGE", "16.0 MiB"),
        ("probe", act("not_json"), "INVALID_RESULT", "not JSON"),
        ("probe", reach("read_file", text(&secret)), "CAPABILITY_DENIED", text(&secret)),
        ("probe", reach("write_file", text(&secret)), "CAPABILITY_DENIED", "`volumes` grant"),
        ("probe", reach("read_variable", "WORKER_SECRET"), "CAPABILITY_DENIED", "`secrets` grant"),
        ("probe", reach("connect", &address.to_string()), "CAPABILITY_DENIED", "network socket"),
        (
            "probe",
            reach("connect", &format!("localhost:{}", address.port())),
            "CAPABILITY_DENIED",
            "host localhost",
        ),
        ("imports_unknown", json!({}), "COMPONENT_INVALID", "launch"),
    ];

    let done = Cell::new(false);
    let hostile = async {
        let calls = cases
            .iter()
            .enumerate()
            .map(|(n, (skill, arguments, ..))| api.invoke(call(skill, &format!("hostile-{n}"), arguments)));
        (join_all(calls).await, done.set(true)).0
    };
    let healthy = async {
        let mut answered = 0;
        while !done.get() {
            let answer =
                api.invoke(call("probe", &format!("healthy-{answered}"), json!({"n": answered}))).await;
            assert_eq!((&answer.output()["arguments"], answer.attempts), (&json!({"n": answered}), 1));
            answered += 1;
        }
        answered
    };
    let (answers, healthy) = tokio::join!(hostile, healthy);
    for ((skill, arguments, code, words), answer) in cases.iter().zip(&answers) {
        let problem = answer.problem();
        assert!(
            problem.code == *code && problem.message.contains(words) && !problem.fix.is_empty(),
            "{skill} {arguments}: {problem:?}"
        );
        assert!(
            !problem.message.contains('\n') && !format!("{answer:?}").contains("not for guests"),
            "{answer:?}"
        );
        assert_eq!((answer.state(), answer.attempts), (State::Failed, 1));
    }
    assert!(healthy > 1);
    assert!(listener.accept().is_err(), "a guest reached the network");
    assert_eq!(std::fs::read_to_string(&secret).unwrap(), "not for guests");
    assert_eq!(worker.logged(&["panicked"]), 0);
}

/// Returns the processor time and the niceness of the thread with this name.
fn thread(process: &Process, name: &str) -> Option<[i64; 2]> {
    std::fs::read_dir(format!("/proc/{}/task", process.id())).ok()?.flatten().find_map(|task| {
        let stat = std::fs::read_to_string(task.path().join("stat")).ok()?;
        let fields: Vec<&str> = stat.split_once(&format!("({name}) "))?.1.split(' ').collect();
        Some([fields[11].parse().ok()?, fields[16].parse().ok()?])
    })
}

#[tokio::test]
async fn a_healthy_call_is_answered_while_more_guests_spin_than_there_are_cores() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let worker = Process::start(stack.command("worker", &[]).env("TOKIO_WORKER_THREADS", "1"));
    api.publish_probe("probe", "limits: {fuel: 9e15}").await;
    let spinners = ["a", "b", "c", "d", "e", "f"];
    for id in spinners {
        api.submit(call("probe", id, json!({"action": "spin"}))).await;
        api.wait_until_running(id).await;
    }
    assert_eq!(api.invoke(call("probe", "healthy", "{}")).await.state(), State::Succeeded);
    if cfg!(target_os = "linux") {
        until("the spinners run at a lower priority", async || {
            let ([ticks_in_front, nice_in_front], [ticks, nice]) =
                (thread(&worker, "guest")?, thread(&worker, "busy-guest")?);
            (ticks > ticks_in_front + 20 && nice > nice_in_front).then_some(())
        })
        .await;
    }
    for id in spinners {
        let stopped = api.cancel(id).await;
        assert_eq!((stopped.state(), stopped.attempts), (State::Cancelled, 1));
    }
}

#[tokio::test]
async fn a_guest_sees_its_context_reports_its_failures_and_is_metered() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let _worker = stack.worker(&["--max-memory", "8MiB", "--max-fuel", "50000000"]).await;
    api.publish_probe("probe", "limits: {memory: 1GiB}").await;
    let run = async |arguments: Value| api.invoke(call("probe", "", arguments)).await;

    let listed = run(json!({"action": "list_variables"})).await;
    assert_eq!(listed.output(), json!(["SKILLET_IDEMPOTENCY_KEY", "SKILLET_ATTEMPT"]));
    let usage = listed.usage.unwrap();
    assert!(usage.fuel > 1000 && (1 << 20..2 << 20).contains(&usage.peak_memory_bytes), "{usage:?}");
    assert_eq!(run(json!({"action": "survive_denial", "target": "/absent"})).await.output(), true);
    let slept = run(json!({"action": "sleep", "amount": 1000})).await.usage.unwrap();
    assert!(
        slept.run_time.unwrap().seconds >= 1 && slept.queue_wait.unwrap() != Default::default(),
        "{slept:?}"
    );

    let logs = run(json!({"action": "log", "amount": 100_000})).await.logs;
    assert!(
        logs.starts_with("first words")
            && logs.ends_with("last words\n")
            && logs.contains("[883638 bytes of log left out]")
    );

    for (kind, own_code, state, code, retry) in [
        ("invalid_input", "", State::Failed, "PARAM_INVALID", v1::Retry::NewId),
        ("needs_input", "", State::NeedsInput, "NEEDS_INPUT", v1::Retry::NewId),
        ("transient", "not | a code", State::Failed, "SKILL_UNAVAILABLE", v1::Retry::NewId),
        ("permanent", "city_unknown", State::Failed, "CITY_UNKNOWN", v1::Retry::Never),
    ] {
        let answer = run(json!({"action": "fail", "target": kind, "code": own_code})).await;
        let problem = answer.problem();
        assert_eq!(
            (answer.state(), problem.code.as_str(), problem.retry(), problem.message.as_str()),
            (state, code, retry, "Which city?")
        );
        assert_eq!(answer.question, if state == State::NeedsInput { "Which city?" } else { "" });
    }

    let (greedy, busy) = (run(json!({"action": "allocate"})).await, run(json!({"action": "spin"})).await);
    assert!(
        greedy.problem().fix.contains("--max-memory") && greedy.usage.unwrap().peak_memory_bytes <= 8 << 20,
        "{greedy:?}"
    );
    assert!(busy.problem().fix.contains("--max-fuel") && busy.usage.unwrap().fuel == 50_000_000, "{busy:?}");
}

#[tokio::test]
async fn a_compile_that_takes_too_long_is_killed_and_blocks_no_other_skill() {
    let stack = Stack::single().await;
    let (_router, api) = stack.router(&[]).await;
    let cache = stack.folder.path().join("cache");
    let worker =
        stack.worker(&["--concurrency", "1", "--compile-timeout", "5s", "--cache", text(&cache)]).await;
    api.try_publish(&manifest("quick", "1.0.0", ""), &returning(1)).await.unwrap();
    api.invoke(call("quick", "warm", "{}")).await;

    // The component has one function of a million nested loops, each of which needs its own fuel and time checks.
    let nested = format!("(func {} {})", "loop ".repeat(1_000_000), "end ".repeat(1_000_000));
    api.try_publish(&manifest("slow", "1.0.0", ""), &command("", &nested)).await.unwrap();
    api.submit(call("slow", "slow", "{}")).await;
    join_all((0..30).map(|_| api.submit(call("slow", "", "{}")))).await;
    // A service manager sends SIGTERM to a whole process group. That signal must not be blamed on the component.
    let compiler = until("the compiler runs", async || worker.child("exe|skillet")).await;
    rustix::process::kill_process(compiler, rustix::process::Signal::TERM).unwrap();
    let beside = api.invoke(call("quick", "beside", "{}")).await;
    let slow = api.result("slow").await;
    assert!(
        slow.problem().code == "COMPONENT_INVALID" && slow.problem().message.contains("took over 5s"),
        "{slow:?}"
    );
    let finished = |call: &v1::Invocation| call.finished_at.map(|at| (at.seconds, at.nanos));
    assert!(beside.output() == 1 && finished(&beside) < finished(&slow));
}
