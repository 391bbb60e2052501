//! The byte stream between the driver and the server, with or without TLS, and with a limit on the size of a
//! message.
//!
//! The driver reads a message of any size into memory, and a query can produce a gigabyte in one row or error. The
//! driver exposes its socket only for TLS, so it is told that TLS starts directly, and this module negotiates TLS.

use std::{
    convert::Infallible,
    io,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::{BufMut, BytesMut};
use futures::{StreamExt, future::BoxFuture};
use skillet_skill::limits;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_postgres::{
    Socket,
    tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::{
    codec::{LengthDelimitedCodec, LengthDelimitedCodecError},
    io::StreamReader,
};

/// The SQLSTATE of the error that replaces a message that is too large. PostgreSQL has no such class.
pub(super) const TOO_LARGE: &str = "ZS001";
const MAX_MESSAGE_BYTES: usize = 2 * limits::OUTPUT_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encryption {
    Never,
    IfOffered,
    Required,
    /// The handshake starts without asking the server.
    Direct,
}

#[derive(Clone)]
pub(super) struct Transport {
    pub tls: MakeRustlsConnect,
    pub encryption: Encryption,
    /// The encryption for a second attempt, if the server refuses the first.
    pub fallback: Option<Encryption>,
}

pub(super) struct HostTransport(Transport, String);

pub(super) struct Stream {
    reader: Pin<Box<dyn AsyncRead + Send + Sync>>,
    writer: Pin<Box<dyn AsyncWrite + Send + Sync>>,
    /// The driver takes the channel binding once, when it authenticates.
    binding: parking_lot::Mutex<ChannelBinding>,
}

impl MakeTlsConnect<Socket> for Transport {
    type Stream = Stream;
    type TlsConnect = HostTransport;
    type Error = Infallible;

    fn make_tls_connect(&mut self, host: &str) -> Result<HostTransport, Infallible> {
        Ok(HostTransport(self.clone(), host.into()))
    }
}

impl TlsConnect<Socket> for HostTransport {
    type Stream = Stream;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Stream>>;

    fn connect(self, mut socket: Socket) -> Self::Future {
        let Self(Transport { mut tls, encryption, .. }, host) = self;
        Box::pin(async move {
            let is_encrypted = match encryption {
                Encryption::Never => false,
                Encryption::IfOffered | Encryption::Required => offers_tls(&mut socket).await?,
                Encryption::Direct => true,
            };
            if is_encrypted {
                let Ok(tls) = MakeTlsConnect::<Socket>::make_tls_connect(&mut tls, &host);
                let encrypted = tls.connect(socket).await?;
                Ok(Stream::new(encrypted.channel_binding(), encrypted))
            } else if encryption == Encryption::Required {
                Err(io::Error::new(io::ErrorKind::InvalidData, "the server does not support TLS"))
            } else {
                Ok(Stream::new(ChannelBinding::none(), socket))
            }
        })
    }
}

async fn offers_tls(socket: &mut Socket) -> io::Result<bool> {
    let mut request = BytesMut::new();
    postgres_protocol::message::frontend::ssl_request(&mut request);
    socket.write_all(&request).await?;
    Ok(socket.read_u8().await? == b'S')
}

impl Stream {
    fn new(binding: ChannelBinding, socket: impl AsyncRead + AsyncWrite + Send + Sync + 'static) -> Self {
        let (reader, writer) = tokio::io::split(socket);
        // A message is one byte for its kind, and then a length that counts itself.
        let mut framing = LengthDelimitedCodec::builder();
        framing.length_field_offset(1).length_adjustment(1).num_skip(0).max_frame_length(MAX_MESSAGE_BYTES);
        let messages = framing.new_read(reader).map(|message| match message {
            Err(error) if error.get_ref().is_some_and(|cause| cause.is::<LengthDelimitedCodecError>()) => {
                Ok(too_large())
            }
            message => message,
        });
        let reader = Box::pin(StreamReader::new(messages));
        Self { reader, writer: Box::pin(writer), binding: binding.into() }
    }
}

/// Builds an `ErrorResponse` message, since the driver would not tell a query why its connection failed.
fn too_large() -> BytesMut {
    let fields = format!("SFATAL\0VFATAL\0C{TOO_LARGE}\0Mthe server's answer is too large\0\0");
    let mut message = BytesMut::from(&b"E"[..]);
    message.put_u32(4 + fields.len() as u32);
    message.put_slice(fields.as_bytes());
    message
}

impl TlsStream for Stream {
    fn channel_binding(&self) -> ChannelBinding {
        std::mem::replace(&mut self.binding.lock(), ChannelBinding::none())
    }
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.get_mut().reader.as_mut().poll_read(context, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().writer.as_mut().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().writer.as_mut().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().writer.as_mut().poll_shutdown(context)
    }
}
