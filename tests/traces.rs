//! The spans that routers and workers send to an OTLP receiver.

use std::sync::Arc;

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::any_value::Value as Any,
    trace::v1::Span,
};
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::net::TcpListener;
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use crate::{
    fast_path::{self, new_call, warm_up, writes},
    support::{guests::*, *},
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLERS_SPAN: &str = "b7ad6b7169203331";

#[derive(Clone, Default)]
pub struct Receiver(pub Arc<Mutex<Vec<Span>>>);

impl Receiver {
    /// Returns the receiver and its URL.
    pub async fn start() -> (Self, String) {
        let (receiver, listener) = (Self::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let service = TraceServiceServer::new(receiver.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        (receiver, url)
    }

    /// Stops the servers, which flush their last spans, and returns the spans of [`TRACE`].
    async fn trace_after_stopping(&self, servers: [Process; 2]) -> Vec<Span> {
        for mut server in servers {
            server.signal(Signal::TERM);
            assert_eq!(server.exit_code().await, Some(0));
        }
        self.0.lock().iter().filter(|span| hex(&span.trace_id) == TRACE).cloned().collect()
    }
}

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes =
            request.into_inner().resource_spans.into_iter().flat_map(|resource| resource.scope_spans);
        self.0.lock().extend(scopes.flat_map(|scope| scope.spans));
        Ok(Response::new(Default::default()))
    }
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn attribute(span: &Span, key: &str) -> Option<String> {
    match span.attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value? {
        Any::StringValue(text) => Some(text),
        Any::IntValue(number) => Some(number.to_string()),
        other => panic!("{other:?}"),
    }
}

fn tree(spans: &[Span], parent: &str, depth: usize) -> String {
    let mut children: Vec<_> = spans.iter().filter(|span| hex(&span.parent_span_id) == parent).collect();
    children.sort_by_key(|span| span.start_time_unix_nano);
    let branch = |span: &&Span| {
        let failed = attribute(span, "error.type")
            .filter(|_| span.status.as_ref().is_some_and(|status| status.code == 2));
        let failed = failed.map(|kind| format!(" !{kind}")).unwrap_or_default();
        format!(
            "{}{} ({:?}){failed}\n{}",
            "  ".repeat(depth),
            span.name,
            span.kind(),
            tree(spans, &hex(&span.span_id), depth + 1)
        )
    };
    children.iter().map(branch).collect()
}

fn traced(call: v1::InvokeRequest) -> Request<v1::InvokeRequest> {
    let mut request = Request::new(call);
    request.metadata_mut().insert("traceparent", format!("00-{TRACE}-{CALLERS_SPAN}-01").parse().unwrap());
    request
}

/// Makes one call by query, whose step fails once. Returns the trace, and the requests that the upstream server
/// received.
async fn traced_call(flags: &[&str]) -> (Vec<Span>, Vec<ReceivedRequest>) {
    let (receiver, url) = Receiver::start().await;
    let upstream =
        Upstream::start(
            |_, before| if before == 0 { Reply::Status(503) } else { Reply::Body("private answer".into()) },
        );
    let stack = Stack::single().await;
    let (router, api) = stack.router(&[&["--otlp", &url], flags].concat()).await;
    let mut command = stack.command("worker", &[&upstream.grant(), flags].concat());
    let worker = Process::start(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url));
    let fetch = format!(
        "{}internal: true\nfallback: [{{type: retry, backoff_seconds: 0.05}}]",
        upstream.dependency()
    );
    let report = "trigger_hint: xylophone\nexecution: {steps: [{name: get, type: skill, config: {skill: fetch, arguments: '{{ input }}'}}]}";
    api.publish_dir(&SkillDir::with(&[("fetch", &fetch), ("report", report)]));

    let arguments = json!({"requests": [{"url": upstream.at("/private-path?key=private")}]});
    let mut request = traced(by_query("private xylophone", "traced", arguments));
    request.metadata_mut().insert("tracestate", "agent=7".parse().unwrap());
    assert_eq!(api.skills().invoke(request).await.unwrap().get_ref().state(), State::Succeeded);
    (receiver.trace_after_stopping([worker, router]).await, upstream.received("/"))
}

#[tokio::test]
async fn one_trace_runs_from_the_caller_through_each_attempt_to_the_upstream_and_holds_no_data() {
    let (spans, received) = traced_call(&[]).await;
    assert_eq!(
        tree(&spans, CALLERS_SPAN, 0),
        "skillet.v1.Skills/Invoke (Server)
  retrieval skills (Client)
  send skillet.jobs.default (Producer)
    process skillet.jobs.default (Consumer)
      execute_tool report (Internal) !SKILL_UNAVAILABLE
        step get (Internal) !SKILL_UNAVAILABLE
          execute_tool fetch (Internal) !SKILL_UNAVAILABLE
            GET (Client) !503
    process skillet.jobs.default (Consumer)
      execute_tool report (Internal)
        step get (Internal)
          execute_tool fetch (Internal)
            GET (Client)
"
    );
    let last = |name: &str| {
        spans
            .iter()
            .filter(|span| span.name.starts_with(name))
            .max_by_key(|span| span.start_time_unix_nano)
            .unwrap()
    };
    for (name, key, value) in [
        ("skillet.v1", "rpc.status_code", "OK"),
        ("retrieval", "skillet.route.first", "report"),
        ("send", "messaging.system", "nats"),
        ("process", "messaging.operation.type", "process"),
        ("process", "skillet.attempt", "2"),
        ("execute_tool", "gen_ai.operation.name", "execute_tool"),
        ("execute_tool", "gen_ai.tool.name", "fetch"),
        ("GET", "http.response.status_code", "200"),
    ] {
        assert_eq!(attribute(last(name), key).as_deref(), Some(value), "{key}");
    }
    let onward = format!("00-{TRACE}-{}-01", hex(&last("GET").span_id));
    assert_eq!([received[1].header("traceparent"), received[1].header("tracestate")], [&onward, "agent=7"]);
    assert!(!format!("{spans:?}").contains("private"), "{spans:#?}");
}

#[tokio::test]
async fn a_call_on_the_fast_path_stays_in_its_callers_trace() {
    let ((receiver, url), stack) = tokio::join!(Receiver::start(), Stack::single());
    let (router, api) = stack.router(&[&fast_path::ROUTER[..], &["--otlp", &url]].concat()).await;
    let worker = stack.worker(&[&fast_path::WORKER[..], &["--otlp", &url]].concat()).await;
    api.publish_probe("probe", "").await;
    warm_up(&api, "probe").await;

    let [records, jobs] = writes(&stack).await;
    api.skills().invoke(traced(new_call("probe", "{}"))).await.unwrap();
    assert_eq!(writes(&stack).await, [records + 1, jobs]);
    assert_eq!(
        tree(&receiver.trace_after_stopping([worker, router]).await, CALLERS_SPAN, 0),
        "skillet.v1.Skills/Invoke (Server)
  process skillet.offers.default (Consumer)
    execute_tool probe (Internal)
"
    );
}

#[tokio::test]
async fn data_is_traced_when_asked_for() {
    let (spans, _) = traced_call(&["--trace-data"]).await;
    for (key, words) in [
        ("gen_ai.retrieval.query.text", "private xylophone"),
        ("gen_ai.tool.call.arguments", "private-path"),
        ("gen_ai.tool.call.result", "private answer"),
    ] {
        assert!(
            spans.iter().filter_map(|span| attribute(span, key)).any(|value| value.contains(words)),
            "{key}"
        );
    }
}

#[tokio::test]
async fn calls_go_on_and_servers_stop_while_the_collector_hangs() {
    let (stack, collector) = (Stack::single().await, Upstream::start(|_, _| Reply::Silence));
    // With these settings, a process's first export never ends, and its span buffer is full after a few calls.
    let start = |role| {
        let settings = [
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
            ("OTEL_BSP_MAX_QUEUE_SIZE", "8"),
            ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1"),
        ];
        let mut command = stack.command(role, &["--otlp", &collector.url]);
        command.envs(settings);
        command
    };
    let ((mut router, api), mut worker) =
        (Stack::serve(&mut start("router")).await, Process::start(&mut start("worker")));
    api.publish_probe("probe", "").await;
    for number in 0..40 {
        assert_eq!(
            api.invoke(call("probe", "", json!({"n": number}))).await.output()["arguments"]["n"],
            number
        );
    }
    assert_eq!(collector.received("/opentelemetry").len(), 2);
    for process in [&mut worker, &mut router] {
        process.signal(Signal::TERM);
        assert_eq!(process.exit_code().await, Some(0));
    }
}

#[tokio::test]
async fn the_standard_variables_choose_http_or_turn_traces_off() {
    let stack = Stack::single().await;
    let (http, name) =
        ("OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_RESOURCE_ATTRIBUTES=service.name=front-desk");
    for (variables, path) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT=URL/otlp", Some("/otlp/v1/traces")),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=URL/spans OTEL_SERVICE_NAME=", Some("/spans")),
        ("SKILLET_OTLP=URL OTEL_TRACES_EXPORTER=otlp", Some("/v1/traces")),
        ("SKILLET_OTLP=URL OTEL_SDK_DISABLED=TRUE", None),
        ("OTEL_EXPORTER_OTLP_ENDPOINT=URL OTEL_TRACES_EXPORTER=none", None),
    ] {
        let collector = Upstream::start(|_, _| Reply::Status(200));
        let variables =
            format!("{http} {name} OTEL_BSP_SCHEDULE_DELAY=1 {variables}").replace("URL", &collector.url);
        let mut command = stack.command("router", &[]);
        command.envs(variables.split(' ').filter_map(|variable| variable.split_once('=')));
        let (mut router, api) = Stack::serve(&mut command).await;
        api.route("anything").await;
        if let Some(path) = path {
            let has_call = |received: &ReceivedRequest| received.body.contains("skillet.v1.");
            let received =
                until("spans arrive", async || collector.received("/").into_iter().find(has_call)).await;
            assert_eq!((&*received.path, received.header("content-type")), (path, "application/x-protobuf"));
            assert!(received.body.contains("front-desk"), "{received:?}");
        } else {
            router.signal(Signal::TERM);
            assert_eq!(
                (router.exit_code().await, collector.received("/").len()),
                (Some(0), 0),
                "{variables}"
            );
        }
    }
}
