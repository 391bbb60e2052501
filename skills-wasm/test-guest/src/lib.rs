//! A guest for the black-box tests. It sends the HTTP requests, and uses the files, that its arguments list.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{Seek, SeekFrom, Write},
};

use serde::Deserialize;
use serde_json::{Value, json};
use skillet_sdk::{Context, Failure, http::Request};

skillet_sdk::skill!(run);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Orders {
    /// Set when the guest runs as a step. It then holds the real instructions.
    params: Option<Box<Orders>>,
    requests: Vec<Call>,
    /// File operations. Each is an operation's name, a path and optionally one more value.
    files: Vec<Vec<String>>,
    /// The name of an environment variable to log and return.
    leak: Option<String>,
    /// Whether to fail with a message that quotes that variable.
    fail: bool,
    /// Whether to panic instead of returning a failure.
    panic: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    method: Option<String>,
    url: String,
    segment: Option<String>,
    query: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
    /// The variable whose value is sent as a bearer token.
    bearer: Option<String>,
    body: Option<Value>,
    /// Adds a random id and the time to the query.
    stamped: bool,
    /// Adds a signature to the query, which differs each time.
    signed: bool,
    /// Whether only the first attempt sends this request.
    first_attempt_only: bool,
}

fn run(mut orders: Orders, context: &Context) -> Result<Value, Failure> {
    let orders = orders.params.take().map_or(orders, |params| *params);
    let leaked = orders.leak.as_ref().map(|name| env::var(name).expect("the variable"));
    leaked.iter().for_each(|value| eprintln!("the key is {value}"));
    let done = || {
        if orders.fail {
            return Err(Failure::permanent(
                format!("{} was refused", leaked.clone().unwrap_or_default()),
                "",
            ));
        }
        let wanted = orders.requests.iter().filter(|call| context.attempt == 1 || !call.first_attempt_only);
        let answers = wanted.map(send).collect::<Result<Vec<_>, _>>()?;
        let files = orders.files.iter().map(|order| file(order)).collect::<std::io::Result<Vec<_>>>();
        let files = files.map_err(|error| Failure::permanent(error.to_string(), ""))?;
        Ok(
            json!({"answers": answers, "files": files, "leaked": leaked, "key": context.idempotency_key, "attempt": context.attempt}),
        )
    };
    done().inspect_err(|failure: &Failure| assert!(!orders.panic, "{}", failure.message))
}

fn send(call: &Call) -> Result<Value, Failure> {
    let mut request = Request::new(call.method.as_deref().unwrap_or("GET"), &call.url);
    request = call.query.iter().fold(request, |request, (name, value)| request.query(name, value));
    if call.stamped {
        let id: String =
            wasip2::random::random::get_random_bytes(16).iter().map(|byte| format!("{byte:02x}")).collect();
        let time = std::time::UNIX_EPOCH.elapsed().expect("a clock").as_micros().to_string();
        request = request.query("id", &id).query("time", &time);
    }
    if call.signed {
        request = request.query("signature", format!("v1.{:020}", wasip2::random::random::get_random_u64()));
    }
    request = call.segment.iter().try_fold(request, |request, text| request.segment(text))?;
    request = call.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    let token = call.bearer.as_ref().map(|name| format!("Bearer {}", env::var(name).expect("the variable")));
    request = token.iter().fold(request, |request, token| request.header("authorization", token));
    let response = call.body.iter().try_fold(request, Request::json)?.send()?;
    match response.headers.iter().find(|(name, _)| name == "location") {
        Some((_, target)) => send(&Call { url: String::from_utf8_lossy(target).into(), ..Call::default() }),
        None => Ok(String::from_utf8_lossy(&response.success()?.body).into()),
    }
}

fn file(order: &[String]) -> std::io::Result<Value> {
    let (path, more) = (&order[1], order.get(2).map_or("", String::as_str));
    let amount = more.parse().unwrap_or(0);
    match order[0].as_str() {
        "read" => return Ok(fs::read_to_string(path)?.into()),
        "list" => return Ok(fs::read_dir(path)?.count().into()),
        "write" => fs::write(path, more)?,
        "fill" => fs::write(path, vec![1; amount])?,
        "append" => fs::File::options().create(true).append(true).open(path)?.write_all(&vec![1; amount])?,
        "grow" => fs::File::create(path)?.set_len(amount as u64)?,
        "skip" => fs::File::create(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(amount as u64)).and_then(|_| file.write_all(b"x"))
        })?,
        "many" => (0..amount).try_for_each(|n| fs::create_dir(format!("{path}{n}")))?,
        "hold" => drop((0..amount).map(|_| fs::File::open(path)).collect::<Result<Vec<_>, _>>()?),
        "hold_listings" => {
            let started =
                |_| fs::read_dir(path).and_then(|mut listing| listing.next().transpose().map(|_| listing));
            drop((0..amount).map(started).collect::<Result<Vec<_>, _>>()?)
        }
        "remove" => fs::remove_file(path)?,
        "rename" => fs::rename(path, more)?,
        "link" => fs::hard_link(path, more)?,
        other => panic!("no such operation: {other}"),
    }
    Ok(Value::Null)
}
