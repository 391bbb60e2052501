//! A server that gives the same list of orders as an HTTP API and as an MCP tool.

use std::{
    collections::HashSet,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use axum::{
    Router,
    extract::{ConnectInfo, Path, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

pub struct Upstream {
    pub origin: String,
    pub orders: Arc<Orders>,
    _server: JoinSet<std::io::Result<()>>,
}

pub struct Orders {
    /// The list, as JSON text.
    list: String,
    /// The client's address of each connection so far.
    peers: Mutex<HashSet<SocketAddr>>,
}

impl Upstream {
    /// Serves a list of about this many bytes.
    pub async fn start(bytes: usize) -> anyhow::Result<Self> {
        let order = |id: usize| {
            json!({"id": 1_000_000 + id, "state": "shipped", "total": 19.95, "tags": ["gift", "express"],
                "customer": {"name": "A. Customer", "city": "Hangzhou"}, "note": "Leave it at the front desk."})
        };
        let list = Value::from_iter((0..bytes / (order(0).to_string().len() + 1)).map(order)).to_string();
        let orders = Arc::new(Orders { list, peers: Mutex::default() });
        let routes = Router::new().route("/orders/{n}", get(api)).route("/mcp", post(mcp));
        let service = routes.with_state(orders.clone()).into_make_service_with_connect_info::<SocketAddr>();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, service).into_future());
        Ok(Self { origin, orders, _server: server })
    }
}

impl Orders {
    /// The answer repeats the call's number, so that it cannot be mistaken for another call's.
    pub fn answer(&self, number: u64) -> String {
        format!(r#"{{"n":{number},"orders":{}}}"#, self.list)
    }

    pub fn tool_result(&self, number: u64) -> String {
        format!(r#"{{"content":[],"structuredContent":{}}}"#, self.answer(number))
    }

    pub fn connections(&self) -> usize {
        self.peers.lock().len()
    }
}

async fn api(
    State(orders): State<Arc<Orders>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path(number): Path<u64>,
) -> Response {
    orders.peers.lock().insert(peer);
    ([(CONTENT_TYPE, "application/json")], orders.answer(number)).into_response()
}

/// The least that MCP's streamable HTTP transport asks of a server, so that little of the time is the server's.
async fn mcp(
    State(orders): State<Arc<Orders>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: String,
) -> Response {
    orders.peers.lock().insert(peer);
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let Some(id) = request.get("id") else { return StatusCode::ACCEPTED.into_response() };
    let (field, value) = match request["method"].as_str() {
        Some("initialize") => {
            let about = json!({"name": "orders", "version": "1"});
            let result =
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about});
            ("result", result.to_string())
        }
        Some("tools/list") => {
            ("result", json!({"tools": [{"name": "orders", "inputSchema": {"type": "object"}}]}).to_string())
        }
        Some("tools/call") => {
            ("result", orders.tool_result(request["params"]["arguments"]["n"].as_u64().unwrap_or_default()))
        }
        _ => ("error", json!({"code": -32601, "message": "no such method"}).to_string()),
    };
    ([(CONTENT_TYPE, "application/json")], format!(r#"{{"jsonrpc":"2.0","id":{id},"{field}":{value}}}"#))
        .into_response()
}
