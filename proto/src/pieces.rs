//! Splits files into `Piece`s that are small enough for a gRPC message, and joins them again.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use prost::bytes::{Bytes, BytesMut};
use tonic::Status;

use crate::v1::Piece;

pub const PIECE_BYTES: usize = 1 << 20;
/// The first file of an export. It has a header line, and then one line for each event of the registry.
pub const EXPORT_INDEX: &str = "registry.jsonl";
/// The limit on one file. The largest file in practice is the export index of a large registry.
const MAX_FILE_MIB: usize = 512;

/// Splits a file into pieces. An empty file becomes one empty piece.
pub fn split(path: String, content: Bytes) -> impl Iterator<Item = Piece> {
    let starts = (0..content.len().max(1)).step_by(PIECE_BYTES);
    starts.map(move |start| Piece {
        path: path.clone(),
        data: content.slice(start..content.len().min(start + PIECE_BYTES)),
    })
}

/// Joins consecutive pieces with the same path into files, with only one file in memory at a time.
/// `too_large` makes the error for a file over the limit from a message.
pub fn join(
    pieces: impl Stream<Item = Result<Option<Piece>, Status>> + Send,
    too_large: fn(String) -> Status,
) -> impl Stream<Item = Result<(String, Bytes), Status>> + Send {
    let pieces = Box::pin(pieces.map_ok(Option::unwrap_or_default).fuse());
    stream::try_unfold((pieces, None), move |(mut pieces, peeked): (_, Option<Piece>)| async move {
        let first = if peeked.is_some() { peeked } else { pieces.try_next().await? };
        let Some(Piece { path, data }) = first else { return Ok(None) };
        let mut content = BytesMut::from(data);
        loop {
            match pieces.try_next().await? {
                Some(more) if more.path == path => content.extend_from_slice(&more.data),
                peeked => return Ok(Some(((path, content.freeze()), (pieces, peeked)))),
            }
            if content.len() > MAX_FILE_MIB << 20 {
                return Err(too_large(format!("A file is over the limit of {MAX_FILE_MIB} MiB.")));
            }
        }
    })
}
