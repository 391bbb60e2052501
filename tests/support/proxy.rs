//! TCP proxies that stall, corrupt or cut a connection.

use std::sync::Arc;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::{Notify, watch},
};

/// Forwards one connection to NATS until the client sends certain bytes, and then forwards nothing more. This holds
/// a process at an exact point, with no hook in the product.
pub struct StallingProxy {
    pub url: String,
    pub stalled: Arc<Notify>,
}

impl StallingProxy {
    pub async fn start(upstream: String, trigger: &'static str) -> Self {
        let stalled = Arc::new(Notify::new());
        let notice = stalled.clone();
        let url = intercept(upstream, trigger, move |_| {
            notice.notify_one();
            Then::Stall
        });
        Self { url: url.await, stalled }
    }
}

/// Forwards one connection to NATS, but corrupts the first request that contains `trigger`. Returns the proxy's
/// URL.
pub async fn corrupt_one_request(upstream: String, trigger: &'static str) -> String {
    let corrupt = |found: &mut [u8]| {
        found.fill(b'x');
        Then::Pass
    };
    intercept(upstream, trigger, corrupt).await
}

enum Then {
    Stall,
    Pass,
}

/// Passes the first `trigger` that the client sends to the callback `meet`, before NATS sees it.
async fn intercept(
    upstream: String,
    trigger: &'static str,
    meet: impl FnOnce(&mut [u8]) -> Then + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("nats://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = listener.accept().await.unwrap().0.into_split();
        let (mut from_server, mut to_server) = TcpStream::connect(upstream).await.unwrap().into_split();
        tokio::spawn(async move { copy(&mut from_server, &mut to_client).await });
        let (mut buffer, mut meet) = (vec![0; 1 << 20], Some(meet));
        while let Ok(length @ 1..) = from_client.read(&mut buffer).await {
            let sent = &mut buffer[..length];
            if let Some(at) = sent.windows(trigger.len()).position(|bytes| bytes == trigger.as_bytes())
                && let Some(meet) = meet.take()
                && let Then::Stall = meet(&mut sent[at..at + trigger.len()])
            {
                std::future::pending::<()>().await;
            }
            to_server.write_all(sent).await.unwrap();
        }
    });
    url
}

/// Forwards connections to a server while it is switched on, and cuts them when it is switched off.
pub struct ToggleProxy {
    pub url: String,
    pub on: watch::Sender<bool>,
}

impl ToggleProxy {
    pub async fn start(upstream: String, on: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let switch =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), on: watch::Sender::new(on) };
        let state = switch.on.subscribe();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let (mut state, upstream) = (state.clone(), upstream.clone());
                tokio::spawn(async move {
                    let pass = async {
                        copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?).await
                    };
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|on| !on) => {}
                        _ = pass => {}
                    }
                });
            }
        });
        switch
    }
}
