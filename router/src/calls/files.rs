//! Uploads and downloads, and the files that a new call takes.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use itertools::Itertools;
use skillet_engine::Call;
use skillet_skill::{
    Code, Effects, FileId, FileLabel, Manifest, Problem, Retry, StoredFile,
    call_files::{file_not_found, file_too_large, mentions_files},
    limits,
    text::size,
};
use skillet_store::{Keep, NewFile, Owner};
use tokio::time::timeout;

use super::service::Calls;
use crate::{
    access::{Caller, Role},
    problems::invalid,
};

const MAX_SILENCE: Duration = Duration::from_secs(60);
/// An upload that no call takes is kept for this long, or for the retention of calls if that is shorter.
const UPLOAD_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// A worker has all of a call's files on its disk at once. Together they may be this many times the limit on one.
const CALL_BYTES_IN_FILES: u64 = 4;
const CONCURRENT_HOLDS: usize = 8;

/// What a caller says about a file before sending it.
pub struct Upload<'a> {
    pub name: &'a str,
    pub media_type: &'a str,
    pub bytes: Option<u64>,
}

pub type FileContent = BoxStream<'static, Result<Bytes, Problem>>;

impl Calls {
    pub async fn upload(
        &self,
        caller: &Caller,
        Upload { name, media_type, bytes }: Upload<'_>,
        content: FileContent,
    ) -> Result<StoredFile, Problem> {
        let label = FileLabel::new(name, media_type)?;
        let _transfer = self.transfers.start(caller)?;
        let (limits, used) = (self.options.files, self.store.files.usage(&caller.name).await?);
        let check = move |bytes: u64| match bytes {
            _ if bytes > limits.max_bytes => Err(file_too_large(limits.max_bytes)),
            _ if used + bytes.max(1) > limits.quota_bytes => Err(over_quota(used, limits.quota_bytes)),
            _ => Ok(()),
        };
        check(bytes.unwrap_or(0))?;
        self.store.health.admit(bytes.unwrap_or(0) as usize, Effects::None)?;
        let keep = Keep::For(UPLOAD_LIFETIME.min(self.options.retention));
        self.store
            .files
            .put(NewFile { owner: owner(caller), label, keep }, checked(content, bytes, check))
            .await
    }

    pub async fn download(
        &self,
        caller: &Caller,
        id: &str,
        offset: u64,
    ) -> Result<(StoredFile, FileContent), Problem> {
        let (files, parsed) = (&self.store.files, FileId::parse(id).ok_or_else(|| file_not_found(id))?);
        let transfer = self.transfers.start(caller)?;
        let entry = match files.find(Some(owner(caller)), &parsed).await? {
            None if caller.has_role(Role::Operator) => files.find(None, &parsed).await?,
            own => own,
        };
        let entry = entry.ok_or_else(|| file_not_found(id))?;
        let content = files.read(&entry, offset).map_err(move |error| {
            let _lasts_as_long_as_the_stream = &transfer;
            error.into()
        });
        Ok((entry.file, content.boxed()))
    }

    /// Keeps the files among a new call's arguments for as long as the call. Returns whether there are any.
    pub(super) async fn take_files(&self, call: &Call, skill: &Manifest) -> Result<bool, Problem> {
        let ids =
            FileId::all_in(call.arguments.as_str()).unique().take(limits::INPUT_FILES + 1).collect_vec();
        if ids.is_empty() || !mentions_files(skill.input_schema.as_value()) {
            return Ok(false);
        }
        let too_much = |what: String| {
            let message = format!("The call has over {what}.");
            Problem::new(Code::REQUEST_TOO_LARGE, message, "Split them over several calls.", Retry::SameId)
        };
        if ids.len() > limits::INPUT_FILES {
            return Err(too_much(format!("{} files", limits::INPUT_FILES)));
        }
        let owner = Owner { caller: &call.caller, subject: call.subject.as_deref() };
        let sizes = stream::iter(ids).map(|id| async move {
            let entry = self.store.files.take(owner, &id, &call.id).await?;
            entry.map(|entry| entry.file.bytes).ok_or_else(|| file_not_found(&id.to_string()))
        });
        let sizes: Vec<u64> = sizes.buffered(CONCURRENT_HOLDS).try_collect().await?;
        let most = self.options.files.max_bytes.saturating_mul(CALL_BYTES_IN_FILES);
        if sizes.iter().sum::<u64>() > most {
            Err(too_much(format!("{} of files", size(most))))
        } else {
            Ok(true)
        }
    }
}

/// Ends the content with an error if it stalls, fails `check` at any length, or has another length than was declared.
fn checked(
    content: FileContent,
    declared: Option<u64>,
    check: impl Fn(u64) -> Result<(), Problem> + Copy,
) -> impl Stream<Item = Result<Bytes, Problem>> {
    stream::try_unfold((content, 0), move |(mut content, before): (FileContent, u64)| async move {
        let stalled = |_| invalid(format!("The upload sent nothing for {MAX_SILENCE:?}."), "Send it again.");
        let Some(piece) = timeout(MAX_SILENCE, content.try_next()).await.map_err(stalled)?? else {
            return match declared.filter(|declared| *declared != before) {
                Some(declared) => Err(invalid(
                    format!("The upload has {before} bytes, and not the {declared} that it declared."),
                    "Send it again, when nothing is writing to the file.",
                )),
                None => Ok(None),
            };
        };
        let received = before + piece.len() as u64;
        check(received).map(|()| Some((piece, (content, received))))
    })
}

fn owner(caller: &Caller) -> Owner<'_> {
    Owner { caller: &caller.name, subject: caller.subject.as_deref() }
}

fn over_quota(used: u64, quota: u64) -> Problem {
    let message = format!(
        "This caller's files take {}, and this one would put them over its quota of {}.",
        size(used),
        size(quota)
    );
    let fix = "Wait until older files expire with their calls, or have an operator raise --file-quota.";
    Problem::new(Code::QUOTA_EXCEEDED, message, fix, Retry::SameId)
}
