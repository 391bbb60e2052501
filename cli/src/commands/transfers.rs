//! `--upload` and `--download`, with a router or with the call service of this process.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use serde_json::Value;
use skillet_client::{Client, FileUpload};
use skillet_proto::v1;
use skillet_router::{Caller, Calls, FileContent, Upload};
use skillet_skill::{Code, Problem, Retry, limits};
use tempfile::{Builder, NamedTempFile};
use walkdir::{DirEntry, WalkDir};

use crate::{args::Download, report::Report};

/// Where files are stored.
#[derive(Clone, Copy)]
pub enum FileStore<'a> {
    Router(&'a Client),
    Local(&'a Calls, &'a Caller),
}

impl FileStore<'_> {
    /// Uploads what one argument names. One file gives its id, and several files or a folder give a list of ids.
    pub async fn upload_all(self, paths: &[&Path]) -> Result<Value, Problem> {
        let files: Vec<Vec<PathBuf>> = paths.iter().map(|path| files_at(path)).try_collect()?;
        let files = files.concat();
        if files.len() > limits::INPUT_FILES {
            let message = format!("That is {} files, and a call takes {}.", files.len(), limits::INPUT_FILES);
            return Err(Problem::new(
                Code::REQUEST_TOO_LARGE,
                message,
                "Split them over several calls.",
                Retry::SameId,
            ));
        }
        let mut ids = Vec::new();
        for path in files {
            let naming_it =
                |problem: Problem| problem.saying(format!("{}: {}", path.display(), problem.message));
            ids.push(self.upload(&path).await.map_err(naming_it)?);
        }
        Ok(if matches!(paths, [path] if !path.is_dir()) { ids.remove(0).into() } else { ids.into() })
    }

    /// Adds to a call's report the saving of its files, if `--download` asks for that.
    pub async fn save_files(self, call: &v1::Invocation, flags: &Download, mut report: Report) -> Report {
        let Some(folder) = &flags.download else {
            return match self {
                _ if call.files.is_empty() => report,
                Self::Router(_) => {
                    report.with_stderr("To save the files, use `skillet get ID --download DIR`.")
                }
                Self::Local(..) => {
                    report.with_stderr("The files were not kept. To save them, add --download DIR.")
                }
            };
        };
        match self.download_all(&call.files, folder).await {
            Ok(paths) => {
                for (at, path) in paths.iter().map(|path| path.display().to_string()).enumerate() {
                    report.text += &format!("\nsaved       {path}");
                    report.json["files"][at]["path"] = path.into();
                }
                report
            }
            Err(problem) => report.and_failure(problem),
        }
    }

    /// Saves a call's files in `folder`, and returns where each is.
    async fn download_all(self, files: &[v1::File], folder: &Path) -> Result<Vec<PathBuf>, Problem> {
        let unwritable = |error: io::Error| {
            let message = format!(
                "The call has ended, but its files cannot be saved in {}: {error}.",
                folder.display()
            );
            Problem::new(Code::COMMAND_FAILED, message, "Give --download another folder.", Retry::SameId)
        };
        let mut paths = Vec::new();
        for file in files {
            let mut content = self.download(&file.id).await?;
            let mut draft = fs::create_dir_all(folder)
                .and_then(|()| {
                    Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)
                })
                .map_err(unwritable)?;
            while let Some(data) = content.try_next().await? {
                draft.write_all(&data).map_err(unwritable)?;
            }
            paths.push(keep(draft, folder, &file.name).map_err(unwritable)?);
        }
        Ok(paths)
    }

    async fn upload(self, path: &Path) -> Result<String, Problem> {
        let file = FileUpload::of_path(path);
        let (calls, caller) = match self {
            Self::Router(client) => return Ok(client.send(file).await?.id),
            Self::Local(calls, caller) => (calls, caller),
        };
        let (bytes, content) = file.content.open().await.map_err(|error| unreadable(path, error))?;
        let path = path.to_owned();
        let content = content.map_err(move |error| unreadable(&path, error)).boxed();
        let upload = Upload { name: &file.name, media_type: "", bytes: Some(bytes) };
        Ok(calls.upload(caller, upload, content).await?.id.to_string())
    }

    async fn download(self, id: &str) -> Result<FileContent, Problem> {
        match self {
            Self::Router(client) => {
                let (_, content) =
                    client.send(v1::DownloadRequest { id: id.into(), ..Default::default() }).await?;
                let client = client.clone();
                Ok(content.map_err(move |status| client.problem(status)).boxed())
            }
            Self::Local(calls, caller) => Ok(calls.download(caller, id, 0).await?.1),
        }
    }
}

/// A folder stands for all the files under it, without hidden ones and the lock files that office programs leave.
fn files_at(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    let list = || {
        if fs::metadata(path)?.is_file() {
            return fs::File::open(path).map(|_| vec![path.into()]);
        }
        let is_hidden = |name: &str| name.starts_with('.') || name.starts_with("~$") || name == "Thumbs.db";
        let walk = WalkDir::new(path).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
        let shown = walk.filter_entry(|entry| !is_hidden(&entry.file_name().to_string_lossy()));
        let files = shown.filter_ok(|entry| entry.file_type().is_file()).map_ok(DirEntry::into_path);
        Ok(files.try_collect::<_, _, walkdir::Error>()?)
    };
    list().map_err(|error| unreadable(path, error))
}

/// The name comes from a skill, so it may neither lead out of the folder, nor be a hidden file's, nor replace a file.
fn keep(mut draft: NamedTempFile, folder: &Path, name: &str) -> io::Result<PathBuf> {
    let options = sanitize_filename::Options { replacement: "_", ..Default::default() };
    let clean = sanitize_filename::sanitize_with_options(name, options);
    let clean = Path::new(Some(clean.trim_start_matches('.')).filter(|it| !it.is_empty()).unwrap_or("file"));
    let stem = clean.file_stem().unwrap_or_default().to_string_lossy();
    let extension = clean.extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
    let mut path = folder.join(clean);
    for copy in 2.. {
        match draft.persist_noclobber(&path) {
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
            kept => return kept.map(|_| path).map_err(Into::into),
        }
        path = folder.join(format!("{} ({copy}){extension}", &stem[..stem.floor_char_boundary(200)]));
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

fn unreadable(path: &Path, error: io::Error) -> Problem {
    let message = format!("{} cannot be read: {error}.", path.display());
    Problem::new(Code::PARAM_INVALID, message, "Give the path of a file or a folder.", Retry::SameId)
}
