//! The SDK's transport over a server's pipes.

use std::{io, sync::Arc};

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::AsyncWriteExt,
    process::ChildStdin,
    sync::{Mutex, MutexGuard, mpsc},
};

use crate::{exchange::Exchange, inbox::Inbox};

/// The server's stdin, until it is closed.
pub(super) type Input = Arc<Mutex<Option<ChildStdin>>>;

pub(crate) struct Pipes {
    pub(super) input: Input,
    pub(super) messages: mpsc::Receiver<ServerJsonRpcMessage>,
    pub(super) inbox: Arc<Inbox>,
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let exchange = self.inbox.expect_reply(&message);
        let input = self.input.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let stdin = match &exchange {
                Some(exchange) => {
                    exchange.abandoned.run_until_cancelled(take_turn(&input, exchange)).await.flatten()
                }
                None => Some(input.lock().await),
            };
            let Some(mut stdin) = stdin else { return Ok(()) };
            let is_written = match stdin.as_mut() {
                Some(stdin) => stdin.write_all(&line).await.is_ok(),
                None => false,
            };
            if let Some(exchange) = exchange.filter(|_| !is_written) {
                exchange.undo_sending();
            }
            // A pipe fails only when the server has ended, and the reader will say how.
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.recv().await
    }

    /// The pipes belong to the process, which closes them when it is stopped.
    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Waits until the pipe is free and the lease is fresh. A lost lease is never confirmed, so the pipe is not held
/// meanwhile.
async fn take_turn<'a>(input: &'a Input, exchange: &Exchange) -> Option<MutexGuard<'a, Option<ChildStdin>>> {
    let lease = exchange.terms()?.lease;
    loop {
        let stdin = input.lock().await;
        let Some(lease) = lease.as_ref().filter(|lease| !lease.is_fresh()) else {
            return exchange.begin_sending().then_some(stdin);
        };
        drop(stdin);
        lease.confirm().await;
    }
}
