//! A mock of the HTTP servers that skills call.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    http::HeaderMap,
    response::Response,
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::oneshot};
use tonic::transport::{
    Server,
    server::{TcpConnectInfo, TcpIncoming},
};

use super::until;

type Script = Box<dyn Fn(&ReceivedRequest, usize) -> Reply + Send>;
type Shared = Arc<Mutex<(Script, Vec<ReceivedRequest>)>>;

/// A mock HTTP server on loopback that records its requests. It runs on its own thread, so a test may block.
pub struct Upstream {
    pub url: String,
    shared: Shared,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
    pub peer: SocketAddr,
}

pub enum Reply {
    Status(u16),
    Body(String),
    /// A status, a media type and a body.
    Typed(u16, &'static str, Vec<u8>),
    Redirect(String),
    /// A 429 with this `Retry-After`.
    RetryAfter(String),
    Silence,
}

impl Reply {
    pub fn json(status: u16, body: impl ToString) -> Self {
        Self::Typed(status, "application/json", body.to_string().into())
    }
}

impl ReceivedRequest {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn parameter(&self, name: &str) -> String {
        let found = url::form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name);
        found.map(|(_, value)| value.into()).unwrap_or_default()
    }
}

impl Upstream {
    /// `script` receives each request, and the number of earlier requests to the same path.
    pub fn start(script: impl Fn(&ReceivedRequest, usize) -> Reply + Send + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (shared, (stop, stopped)) =
            (Shared::new(Mutex::new((Box::new(script), Vec::new()))), oneshot::channel());
        let routes = Router::new().fallback(answer).with_state(shared.clone());
        let serve = async move {
            let incoming = TcpIncoming::from(TcpListener::from_std(listener).unwrap());
            tokio::spawn(
                Server::builder().accept_http1(true).add_routes(routes.into()).serve_with_incoming(incoming),
            );
            let _ = stopped.await;
        };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
        });
        Self { url, shared, _stop: stop }
    }

    pub fn respond_with(&self, script: impl Fn(&ReceivedRequest, usize) -> Reply + Send + 'static) {
        self.shared.lock().0 = Box::new(script);
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    /// Returns the requests whose path starts with `path`.
    pub fn received(&self, path: &str) -> Vec<ReceivedRequest> {
        self.shared.lock().1.iter().filter(|received| received.path.starts_with(path)).cloned().collect()
    }

    pub async fn wait_for(&self, path: &str, count: usize) {
        until(&format!("{path} is asked {count} times"), async || {
            (self.received(path).len() >= count).then_some(())
        })
        .await;
    }

    /// Returns the manifest line that lets a skill reach this server.
    pub fn dependency(&self) -> String {
        format!("dependencies: {{http: ['{}']}}\n", self.url)
    }

    pub fn grant(&self) -> [&str; 2] {
        ["--allow-http", &self.url]
    }
}

/// A server that holds its one request until the test tells it to respond.
pub struct HeldRequest {
    pub server: Upstream,
    pub arrived: oneshot::Receiver<()>,
    pub release: std::sync::mpsc::Sender<()>,
}

impl HeldRequest {
    pub fn start() -> Self {
        let (release, released) = std::sync::mpsc::channel();
        let (arrive, arrived) = oneshot::channel();
        let arrive = std::cell::Cell::new(Some(arrive));
        let server = Upstream::start(move |_, _| {
            let _ = arrive.take().map(|arrive| arrive.send(()));
            let _ = released.recv();
            Reply::Status(200)
        });
        Self { server, arrived, release }
    }
}

async fn answer(State(shared): State<Shared>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let received = ReceivedRequest {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        peer: head.extensions.get::<TcpConnectInfo>().unwrap().remote_addr.unwrap(),
        headers: head.headers,
        body: String::from_utf8_lossy(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).into(),
    };
    let reply = {
        let (script, all) = &mut *shared.lock();
        let reply = script(&received, all.iter().filter(|earlier| earlier.path == received.path).count());
        all.push(received);
        reply
    };
    let response = Response::builder();
    match reply {
        Reply::Status(status) => response.status(status).body(().into()),
        Reply::Body(body) => response.body(body.into()),
        Reply::Typed(status, media_type, body) => response
            .status(status)
            .header("content-type", media_type)
            .header("set-cookie", "session=1")
            .body(body.into()),
        Reply::Redirect(target) => response.status(302).header("location", target).body(().into()),
        Reply::RetryAfter(wait) => response.status(429).header("retry-after", wait).body(().into()),
        Reply::Silence => std::future::pending().await,
    }
    .unwrap()
}
