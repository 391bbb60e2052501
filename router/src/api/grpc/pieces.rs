//! Files as streams of pieces, each small enough for a gRPC message.

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use skillet_proto::v1::Piece;
use skillet_skill::{Code, Problem, Retry, text::size};
use tonic::Status;

use super::status::from_problem;

const PIECE_BYTES: usize = 1 << 20;
/// The index of a large registry is the largest file.
const MOST_FILE_BYTES: usize = 512 << 20;

/// An empty file is one empty piece.
pub fn split(path: String, content: Bytes) -> impl Iterator<Item = Piece> {
    let starts = (0..content.len().max(1)).step_by(PIECE_BYTES);
    starts.map(move |start| Piece {
        path: path.clone(),
        data: content.slice(start..content.len().min(start + PIECE_BYTES)),
    })
}

/// Holds one file at a time.
pub fn join(
    pieces: impl Stream<Item = Result<Option<Piece>, Status>> + Send,
) -> impl Stream<Item = Result<(String, Bytes), Status>> + Send {
    stream::try_unfold(
        (Box::pin(pieces.map_ok(Option::unwrap_or_default).fuse()), None),
        async |(mut pieces, ahead)| {
            let Some(Piece { path, data }) =
                (if ahead.is_some() { ahead } else { pieces.try_next().await? })
            else {
                return Ok(None);
            };
            let mut content = BytesMut::from(data);
            loop {
                match pieces.try_next().await? {
                    Some(more) if more.path == path => content.extend_from_slice(&more.data),
                    ahead => return Ok(Some(((path, content.freeze()), (pieces, ahead)))),
                }
                if content.len() > MOST_FILE_BYTES {
                    let message = format!("A file is over the limit of {}.", size(MOST_FILE_BYTES as u64));
                    return Err(from_problem(Problem::new(
                        Code::REQUEST_TOO_LARGE,
                        message,
                        "Send less.",
                        Retry::Never,
                    )));
                }
            }
        },
    )
}
