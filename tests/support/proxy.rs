use std::sync::Arc;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::{TcpListener, TcpStream},
    sync::Notify,
};

/// Passes one connection on to NATS until the client sends certain bytes, and from then on nothing.
/// That holds a process at an exact point, with no hook in the product.
pub struct StallingProxy {
    pub url: String,
    pub stalled: Arc<Notify>,
}

impl StallingProxy {
    pub async fn start(upstream: String, trigger: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy =
            Self { url: format!("nats://{}", listener.local_addr().unwrap()), stalled: Arc::default() };
        let stalled = proxy.stalled.clone();
        tokio::spawn(async move {
            let (mut from_client, mut to_client) = listener.accept().await.unwrap().0.into_split();
            let (mut from_server, mut to_server) = TcpStream::connect(upstream).await.unwrap().into_split();
            tokio::spawn(async move { copy(&mut from_server, &mut to_client).await });
            let mut buffer = vec![0; 1 << 20];
            while let Ok(length @ 1..) = from_client.read(&mut buffer).await {
                if String::from_utf8_lossy(&buffer[..length]).contains(trigger) {
                    stalled.notify_one();
                    std::future::pending::<()>().await;
                }
                to_server.write_all(&buffer[..length]).await.unwrap();
            }
        });
        proxy
    }
}
