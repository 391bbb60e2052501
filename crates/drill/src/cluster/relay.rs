//! Passes connections on to one NATS node, until it is cut.

use std::net::Ipv4Addr;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

pub(crate) struct Relay {
    pub port: u16,
    /// Each connection holds a receiver.
    is_cut: watch::Sender<bool>,
    _accepting: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start(node: u16) -> std::io::Result<Self> {
        let (listener, is_cut) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, watch::Sender::new(false));
        let (port, state) = (listener.local_addr()?.port(), is_cut.clone());
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut is_cut = state.subscribe();
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = is_cut.wait_for(|is_cut| *is_cut) => {}
                        _ = pass(client, node) => {}
                    }
                });
            }
        });
        Ok(Self { port, is_cut, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// Returns how many connections that ended.
    pub fn cut(&self) -> usize {
        let connections = self.is_cut.receiver_count();
        self.is_cut.send_replace(true);
        connections
    }

    pub fn mend(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn pass(mut client: TcpStream, node: u16) -> std::io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, node)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
