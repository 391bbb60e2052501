//! A TCP proxy in front of one NATS node, which a drill cuts to simulate a network partition.

use std::net::Ipv4Addr;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

pub(crate) struct Proxy {
    pub port: u16,
    /// Each open connection holds a receiver, so the receivers count the connections.
    is_cut: watch::Sender<bool>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn start(target_port: u16) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let is_cut = watch::Sender::new(false);
        let state = is_cut.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut is_cut = state.subscribe();
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = is_cut.wait_for(|is_cut| *is_cut) => {}
                        _ = forward(client, target_port) => {}
                    }
                });
            }
        });
        Ok(Self { port, is_cut, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// Closes every connection, and each new one until `restore`. Returns how many were open.
    pub fn cut(&self) -> usize {
        let connections = self.is_cut.receiver_count();
        self.is_cut.send_replace(true);
        connections
    }

    pub fn restore(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn forward(mut client: TcpStream, target_port: u16) -> std::io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, target_port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
