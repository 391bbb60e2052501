//! `export` and `import`: the registry's files in a tar.

use std::{
    fs::File,
    io::{self, BufWriter},
    os::unix::fs::FileExt,
    path::Path,
    pin::pin,
    sync::Arc,
};

use anyhow::{Context, ensure};
use futures::{TryStreamExt, stream};
use serde_json::json;
use skillet_proto::v1;
use skillet_router::{EXPORT_INDEX, grpc::pieces};
use skillet_skill::text::size;

use crate::{args::Archive, client::Client, report::Report};

const PIECE_BYTES: u64 = 1 << 20;

struct Member {
    path: String,
    start: u64,
    bytes: u64,
}

/// An earlier export at that path is replaced only by a whole one.
pub async fn export(flags: Archive) -> anyhow::Result<Report> {
    let (client, path) = (Client::connect(&flags.server).await?, flags.file.display().to_string());
    let cannot_write = || format!("cannot write {path}");
    let folder =
        flags.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
    let mut tar = tar::Builder::new(BufWriter::new(draft.as_file()));
    let messages = client.ask(async || client.registry().export(v1::ExportRequest {}).await).await?;
    let (mut files, mut events) = (pin!(pieces::join(messages.map_ok(|message| message.piece))), 0);
    while let Some((name, content)) = files.try_next().await.map_err(|status| client.problem(status))? {
        if name == EXPORT_INDEX {
            events = content.iter().filter(|byte| **byte == b'\n').count().saturating_sub(1);
        }
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, &content[..]).with_context(cannot_write)?;
    }
    let file = tar
        .into_inner()
        .and_then(|buffer| buffer.into_inner().map_err(io::Error::from))
        .with_context(cannot_write)?;
    let bytes = file.sync_all().and_then(|()| file.metadata()).with_context(cannot_write)?.len();
    draft.persist(&flags.file).with_context(cannot_write)?;
    Ok(Report::done(
        json!({"file": path, "events": events, "bytes": bytes}),
        format!("exported {events} events to {path}, {}", size(bytes)),
    ))
}

pub async fn import(flags: Archive) -> anyhow::Result<Report> {
    let path = flags.file.display();
    let file = Arc::new(File::open(&flags.file).with_context(|| format!("cannot read {path}"))?);
    let members = members(&file).with_context(|| {
        format!("{path} is not a whole tar from `skillet export`; if it is compressed, unpack that first")
    })?;
    let members = Arc::new(members);
    let client = Client::connect(&flags.server).await?;
    // After a read that fails, the router misses the rest and says so.
    let messages = || {
        let (file, members) = (file.clone(), members.clone());
        let spans = members.iter().enumerate().flat_map(|(index, member)| {
            (0..member.bytes.max(1)).step_by(PIECE_BYTES as usize).map(move |at| (index, at))
        });
        stream::iter(spans.collect::<Vec<_>>().into_iter().map_while(move |(index, at)| {
            let Member { path, start, bytes } = &members[index];
            let mut data = vec![0; PIECE_BYTES.min(bytes - at) as usize];
            file.read_exact_at(&mut data, start + at).ok()?;
            Some(v1::ImportRequest { piece: Some(v1::Piece { path: path.clone(), data: data.into() }) })
        }))
    };
    let v1::ImportResponse { skills, events, new_events } =
        client.ask(async || client.registry().import(messages()).await).await?;
    let text = format!("imported {skills} skills; {new_events} of their {events} events were new here");
    Ok(Report::done(json!({"skills": skills, "events": events, "new_events": new_events}), text))
}

/// The index first, wherever it lies in a tar that was packed again.
fn members(file: &File) -> anyhow::Result<Vec<Member>> {
    let (mut archive, mut members, length) = (tar::Archive::new(file), Vec::new(), file.metadata()?.len());
    for entry in archive.entries_with_seek()? {
        let entry = entry.ok().context("it has no tar header where one should be")?;
        let path = entry.path()?.to_string_lossy().trim_start_matches("./").to_owned();
        let (start, bytes) = (entry.raw_file_position(), entry.size());
        ensure!(start.saturating_add(bytes) <= length, "it is cut off");
        let is_blob = path.strip_prefix("files/").is_some_and(|name| !name.starts_with('.'));
        if entry.header().entry_type().is_file() && (is_blob || path == EXPORT_INDEX) {
            members.push(Member { path, start, bytes });
        }
    }
    members.sort_by_key(|member| member.path != EXPORT_INDEX);
    ensure!(members.first().is_some_and(|member| member.path == EXPORT_INDEX), "it has no {EXPORT_INDEX}");
    Ok(members)
}
