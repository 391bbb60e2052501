//! `export` and `import`, which move the registry's files to and from a tar file.

use std::{
    fs::File,
    io::{self, BufWriter},
    os::unix::fs::FileExt,
    sync::Arc,
};

use anyhow::{Context, ensure};
use futures::{TryStreamExt, stream};
use serde_json::json;
use skillet_client::{Client, Rpc};
use skillet_proto::{
    pieces::{EXPORT_INDEX, PIECE_BYTES},
    v1,
};
use skillet_skill::text::size;
use tonic::Status;

use crate::{args::Archive, files, network::Server, report::Report};

/// An earlier file at the same path is replaced only once the export is complete.
pub async fn export(client: Client, flags: Archive) -> anyhow::Result<Report> {
    let path = flags.file.display().to_string();
    let cannot_write = || files::cannot_write(&flags.file);
    let draft = files::draft(&flags.file)?;
    let mut tar = tar::Builder::new(BufWriter::new(draft.as_file()));
    let mut exported = client.send(v1::ExportRequest {}).await?;
    let mut events = 0;
    while let Some((name, content)) = exported.try_next().await.map_err(|status| client.problem(status))? {
        if name == EXPORT_INDEX {
            events = content.iter().filter(|byte| **byte == b'\n').count().saturating_sub(1);
        }
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, &content[..]).with_context(cannot_write)?;
    }
    let file = tar.into_inner().and_then(|buffer| buffer.into_inner().map_err(io::Error::from));
    let file = file.with_context(cannot_write)?;
    let bytes = file.sync_all().and_then(|()| file.metadata()).with_context(cannot_write)?.len();
    draft.persist(&flags.file).with_context(cannot_write)?;
    let text = format!("exported {events} events to {path}, {}", size(bytes));
    Ok(Report::done(json!({"file": path, "events": events, "bytes": bytes}), text))
}

pub async fn import(server: Server, flags: Archive) -> anyhow::Result<Report> {
    let path = flags.file.display();
    let file = File::open(&flags.file).with_context(|| format!("cannot read {path}"))?;
    let members = members(&file).with_context(|| {
        format!("{path} is not a whole tar from `skillet export`; if it is compressed, unpack that first")
    })?;
    let upload = TarUpload { file: file.into(), members };
    let v1::ImportResponse { skills, events, new_events, new_setting_changes } =
        server.connect().await?.send(upload).await?;
    let mut text = format!("imported {skills} skills; {new_events} of their {events} events were new here");
    if new_setting_changes > 0 {
        text += &format!(", as were {new_setting_changes} changes of settings");
    }
    let json = json!({"skills": skills, "events": events, "new_events": new_events, "new_setting_changes": new_setting_changes});
    Ok(Report::done(json, text))
}

/// The request of `Registry.Import`, which reads each piece from the tar file only when it is sent.
#[derive(Clone)]
struct TarUpload {
    file: Arc<File>,
    members: Vec<Member>,
}

/// Where one file lies in the tar file.
#[derive(Clone)]
struct Member {
    path: String,
    start: u64,
    bytes: u64,
}

impl Rpc for TarUpload {
    type Response = v1::ImportResponse;

    async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
        let pieces = self.members.into_iter().flat_map(|member| {
            (0..member.bytes.max(1)).step_by(PIECE_BYTES).map(move |offset| (member.clone(), offset))
        });
        // A failed read ends the stream early, and the router then reports what is missing.
        let messages = pieces.map_while(move |(Member { path, start, bytes }, offset)| {
            let mut data = vec![0; (bytes - offset).min(PIECE_BYTES as u64) as usize];
            self.file.read_exact_at(&mut data, start + offset).ok()?;
            Some(v1::ImportRequest { piece: Some(v1::Piece { path, data: data.into() }) })
        });
        Ok(client.registry().import(stream::iter(messages)).await?.into_inner())
    }
}

/// Lists the files to import. The index comes first, even if the tar file was repacked in another order.
fn members(file: &File) -> anyhow::Result<Vec<Member>> {
    let length = file.metadata()?.len();
    let mut archive = tar::Archive::new(file);
    let mut members = Vec::new();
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
