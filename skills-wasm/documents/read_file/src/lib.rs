use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

skillet_sdk::skill!(read);

const VOLUME: &str = "/files";
const MOST_ENTRIES: usize = 20_000;
/// Folders of generated or downloaded files, which are so large that they would crowd out everything else.
const SKIPPED_FOLDERS: [&str; 4] = [".git", "node_modules", "target", ".venv"];

#[derive(Deserialize)]
struct Arguments {
    path: String,
    max_bytes: u64,
}

#[derive(Default, Serialize)]
struct Output {
    bytes: u64,
    files: Vec<File>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
struct File {
    path: String,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
}

#[derive(Serialize)]
struct Skipped {
    path: String,
    why: String,
}

fn read(Arguments { path, max_bytes }: Arguments, _: &Context) -> Result<Output, Failure> {
    let typed = path.trim().replace('\\', "/");
    let inside = Path::new(&typed).strip_prefix(VOLUME).unwrap_or(Path::new(typed.trim_start_matches('/')));
    let start: PathBuf = Path::new(VOLUME).join(inside).components().collect();
    let about = fs::metadata(&start).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Failure::invalid_input(
            format!("There is nothing at {path:?}."),
            "Give a path inside the volume `files`, or . for all of it.",
        )
        .with_code("FILE_NOT_FOUND"),
        _ => Failure::permanent(format!("{path:?} cannot be read: {error}."), ""),
    })?;

    let (mut output, mut pending, mut seen) = (Output::default(), vec![(start, about.file_type())], 0);
    while let Some((path, kind)) = pending.pop() {
        let shown = path.strip_prefix(VOLUME).unwrap_or(&path).to_string_lossy().into_owned();
        seen += 1;
        if seen + pending.len() > MOST_ENTRIES {
            return Err(Failure::invalid_input(
                format!("The folder holds over {MOST_ENTRIES} files."),
                "Read one of the folders inside it.",
            ));
        }
        let taken = if kind.is_file() {
            output.add(&path, &shown, max_bytes)
        } else if !kind.is_dir() {
            Err("it is a link, or not an ordinary file".into())
        } else if seen > 1 && SKIPPED_FOLDERS.iter().any(|name| path.ends_with(name)) {
            Err("such folders are read only when asked for by name".into())
        } else {
            entries(&path)
                .map(|entries| pending.extend(entries.into_iter().rev()))
                .map_err(|error| error.to_string())
        };
        match taken {
            Err(why) if seen == 1 => {
                return Err(Failure::invalid_input(format!("{shown:?} was not read: {why}."), ""));
            }
            Err(why) => output.skipped.push(Skipped { path: shown, why }),
            Ok(()) => {}
        }
    }
    Ok(output)
}

fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, fs::FileType)>> {
    let mut entries = fs::read_dir(folder)?
        .map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?))))
        .collect::<io::Result<Vec<_>>>()?;
    entries.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}

impl Output {
    fn add(&mut self, path: &Path, shown: &str, max_bytes: u64) -> Result<(), String> {
        let bytes = fs::metadata(path).map_err(|error| error.to_string())?.len();
        if self.bytes + bytes > max_bytes {
            return Err(format!("its {bytes} bytes would go over max_bytes, {max_bytes}"));
        }
        let content = fs::read(path).map_err(|error| error.to_string())?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&content);
        if text.contains('\0') {
            return Err("it is not text, or is in UTF-16 with no byte order mark".into());
        }
        let warning = malformed.then_some("It is not in UTF-8, so some characters are lost.");
        self.bytes += bytes;
        self.files.push(File { path: shown.into(), text: text.replace("\r\n", "\n"), warning });
        Ok(())
    }
}
