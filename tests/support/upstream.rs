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

type Script = Box<dyn Fn(&Heard, usize) -> Reply + Send>;
type Shared = Arc<Mutex<(Script, Vec<Heard>)>>;

/// An HTTP server on loopback that keeps what it hears. It has a thread of its own, so a test may block.
pub struct Upstream {
    pub url: String,
    shared: Shared,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone, Debug)]
pub struct Heard {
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
    Redirect(String),
    /// A 429 with this `Retry-After`.
    RetryAfter(String),
    Silence,
}

impl Heard {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn parameter(&self, name: &str) -> String {
        let found = url::form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name);
        found.map(|(_, value)| value.into()).unwrap_or_default()
    }
}

impl Upstream {
    /// `script` gets each request, and how many to that path came before it.
    pub fn start(script: impl Fn(&Heard, usize) -> Reply + Send + 'static) -> Self {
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

    pub fn will(&self, script: impl Fn(&Heard, usize) -> Reply + Send + 'static) {
        self.shared.lock().0 = Box::new(script);
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    /// The requests whose path starts so.
    pub fn heard(&self, path: &str) -> Vec<Heard> {
        self.shared.lock().1.iter().filter(|heard| heard.path.starts_with(path)).cloned().collect()
    }

    pub async fn wait_for(&self, path: &str, count: usize) {
        until(&format!("{path} is asked {count} times"), async || {
            (self.heard(path).len() >= count).then_some(())
        })
        .await;
    }

    /// The line that lets a manifest reach it.
    pub fn dependency(&self) -> String {
        format!("dependencies: {{http: ['{}']}}\n", self.url)
    }

    pub fn grant(&self) -> [&str; 2] {
        ["--allow-http", &self.url]
    }
}

async fn answer(State(shared): State<Shared>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let heard = Heard {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        peer: head.extensions.get::<TcpConnectInfo>().unwrap().remote_addr.unwrap(),
        headers: head.headers,
        body: String::from_utf8_lossy(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).into(),
    };
    let reply = {
        let (script, all) = &mut *shared.lock();
        let reply = script(&heard, all.iter().filter(|earlier| earlier.path == heard.path).count());
        all.push(heard);
        reply
    };
    let response = Response::builder();
    match reply {
        Reply::Status(status) => response.status(status).body(().into()),
        Reply::Body(body) => response.body(body.into()),
        Reply::Redirect(target) => response.status(302).header("location", target).body(().into()),
        Reply::RetryAfter(wait) => response.status(429).header("retry-after", wait).body(().into()),
        Reply::Silence => std::future::pending().await,
    }
    .unwrap()
}
