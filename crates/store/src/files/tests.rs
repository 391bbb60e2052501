use futures::TryStreamExt;
use skillet_engine::Record;
use skillet_skill::{FileLabel, Problem, call_files::file_too_large};
use tokio::time::{sleep, timeout};

use super::{upload::UPLOAD_LEASE, *};
use crate::Store;

const ANN: Owner = Owner { caller: "shop", subject: Some("ann") };
const HOUR: Duration = Duration::from_secs(3600);

fn swept() -> Store {
    let store = Store::in_memory();
    tokio::spawn(store.files.clone().remove_expired());
    store
}

async fn put(
    files: &Files,
    content: impl futures::Stream<Item = Result<Bytes, Problem>>,
) -> Result<StoredFile, Problem> {
    files
        .put(NewFile { owner: ANN, label: FileLabel::new("a.csv", "")?, keep: Keep::For(HOUR) }, content)
        .await
}

fn pieces(content: &[u8], size: usize) -> impl futures::Stream<Item = Result<Bytes, Problem>> + use<> {
    stream::iter(Vec::from_iter(content.chunks(size).map(|piece| Ok(Bytes::copy_from_slice(piece)))))
}

/// Whether nothing is stored but the caller's usage, which is zero.
async fn is_empty(files: &Files) -> bool {
    files.stream.log.state().await.unwrap().messages <= 1 && files.usage("shop").await.unwrap() == 0
}

#[tokio::test(start_paused = true)]
async fn a_file_is_its_content_however_it_arrives_and_only_its_owner_finds_it() {
    let files = swept().files;
    for length in [0, 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 7] {
        let content = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
        for piece in [1000, 3 * CHUNK_BYTES] {
            let file = put(&files, pieces(&content, piece)).await.unwrap();
            assert_eq!((&file.id, file.bytes), (&FileId::of(Digest::of(&content)), length as u64));
            let entry = files.find(Some(ANN), &file.id).await.unwrap().unwrap();
            for offset in [0, length / 2, length] {
                let read: Vec<Bytes> = files.read(&entry, offset as u64).try_collect().await.unwrap();
                assert!(read.concat() == content[offset..], "{length} bytes, from {offset}");
            }
            for stranger in [Owner { subject: None, ..ANN }, Owner { caller: "other", ..ANN }] {
                assert!(files.find(Some(stranger), &file.id).await.unwrap().is_none());
            }
        }
    }
    sleep(2 * HOUR).await;
    assert!(is_empty(&files).await);
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_fails_or_is_dropped_leaves_nothing_and_a_slow_one_is_kept() {
    let files = swept().files;
    let start = || pieces(&[7; 2 * CHUNK_BYTES], CHUNK_BYTES);
    assert!(put(&files, start().chain(stream::iter([Err(file_too_large(1))]))).await.is_err());
    assert!(timeout(UPLOAD_LEASE / 2, put(&files, start().chain(stream::pending()))).await.is_err());
    sleep(Duration::from_secs(3)).await;
    assert!(is_empty(&files).await);

    let slowly = start().then(async |piece| {
        sleep(3 * UPLOAD_LEASE).await;
        piece
    });
    assert_eq!(put(&files, slowly).await.unwrap().bytes, files.usage("shop").await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_file_lasts_as_long_as_its_call_even_if_a_later_copy_does_not() {
    let Store { files, ledger, .. } = swept();
    let waiting: Record =
        serde_json::from_str(include_str!("../../../engine/formats/record-2-subject.json")).unwrap();
    let call = waiting.call.id.clone();
    let id = put(&files, pieces(b"a,b", 9)).await.unwrap().id;
    files.take(ANN, &id, &call).await.unwrap().unwrap();
    ledger.create(Record::accept(waiting.call)).await.unwrap();
    put(&files, pieces(b"a,b", 9)).await.unwrap();
    sleep(2 * HOUR).await;
    assert!(files.find(Some(ANN), &id).await.unwrap().is_some());
    assert_eq!(files.usage("shop").await.unwrap(), MIN_CHARGE_BYTES);
    ledger.remove(&call).await.unwrap();
    sleep(7 * HOUR).await;
    assert!(is_empty(&files).await);
}
