//! Downloading the embedding model, from a mock hub on loopback that serves a tiny model.

use std::{fs, path::Path};

use crate::support::{
    guests::{folder, manifest},
    raw_http::{RawRequest, RawServer, response},
    *,
};

const WEIGHTS: &str = "model.safetensors";
const IN_CACHE: &str = "cache/models/acme--tiny--main";

/// Returns the files of a BERT model with no layers and a vocabulary of two words.
fn files() -> [(&'static str, Vec<u8>); 4] {
    let config = json!({
        "model_type": "bert", "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1,
        "num_hidden_layers": 0, "hidden_act": "gelu", "max_position_embeddings": 128, "layer_norm_eps": 1e-6,
    });
    let pooling = json!({"pooling_mode_cls_token": false, "pooling_mode_mean_tokens": true});
    let tokenizer = json!({
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {"?": 0, "probe": 1}, "unk_token": "?"},
    });
    let (mut header, mut end) = (json!({}), 0);
    for (name, rows) in [
        ("word_embeddings.weight", 2),
        ("position_embeddings.weight", 128),
        ("token_type_embeddings.weight", 1),
        ("LayerNorm.weight", 1),
    ] {
        let offsets = [end, end + rows * 16 * 4];
        header[format!("embeddings.{name}")] =
            json!({"dtype": "F32", "shape": [rows, 16], "data_offsets": offsets});
        end = offsets[1];
    }
    let header = header.to_string().into_bytes();
    let values = (0..end / 4).flat_map(|index| (index as f32).sin().to_le_bytes());
    let weights = header.len().to_le_bytes().into_iter().chain(header).chain(values).collect();
    let bytes = |json: Value| json.to_string().into_bytes();
    [
        ("config.json", bytes(config)),
        ("1_Pooling/config.json", bytes(pooling)),
        ("tokenizer.json", bytes(tokenizer)),
        (WEIGHTS, weights),
    ]
}

fn serve(request: &RawRequest, version: u32) -> Vec<u8> {
    let wanted =
        |name: &str| request.head.contains(&format!("/acme/tiny/resolve/main/{} ", name.to_lowercase()));
    let (_, content) = files().into_iter().find(|(name, _)| wanted(name)).unwrap();
    let tag = format!("etag: \"{version}\"");
    let Some(range) = request.header("range") else { return response(200, &[&tag], content) };
    let start: usize = range.trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap();
    let range = format!("content-range: bytes {start}-{}/{}", content.len() - 1, content.len());
    response(206, &[&tag, &range], &content[start..])
}

/// Routes a query, and returns the reason if routing fell back to keywords.
fn route(hub: &RawServer, home: &Path, variables: &[(&str, &str)]) -> Option<String> {
    let skills = folder(home, "skills", manifest("probe", "1.0.0", ""), b"");
    let mut command =
        skillet(&["route", "probe", "--json", "--model", "acme/tiny", "--skills", text(&skills)]);
    command.args(["--cache", text(&home.join("cache"))]).env("HF_ENDPOINT", &hub.url);
    for name in ["HF_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_CACHE"] {
        command.env_remove(name);
    }
    let ran = Output::of(command.envs(variables.iter().copied()));
    let routed: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(routed["candidates"][0]["name"], "probe", "{ran:?}");
    routed["keyword_only_reason"].as_str().filter(|why| !why.is_empty()).map(Into::into)
}

#[track_caller]
fn assert_holds_the_model_alone(folder: &Path) {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    assert_eq!(entries.filter(|entry| entry.file_type().is_file()).count(), 4);
    assert!(files().iter().all(|(name, content)| fs::read(folder.join(name)).unwrap() == *content));
}

#[test]
fn a_broken_download_is_resumed_by_the_next_try_and_by_the_next_process() {
    for version_later in [1, 2] {
        let mut tries = 0;
        let hub = RawServer::start(move |request| {
            tries += u32::from(request.head.contains(WEIGHTS));
            let whole = serve(request, if tries > 4 { version_later } else { 1 });
            match tries {
                1 => response(503, &[], ""),
                2 => whole[..whole.len() - 5000].to_vec(),
                3 => whole[..whole.len() - 3000].to_vec(),
                4 => response(404, &[], ""),
                _ => whole,
            }
        });
        let home = tempfile::tempdir().unwrap();
        assert!(route(&hub, home.path(), &[]).unwrap().contains("404"));
        assert_eq!(hub.requests().len(), 3 + 4);
        assert_eq!(route(&hub, home.path(), &[]), None);
        let requests = hub.requests();
        let resumed = format!("bytes={}-", files()[3].1.len() - 3000);
        // The bytes of a file that has changed since are not used.
        let ranges = &[Some(resumed.as_str()), None][..version_later as usize];
        assert_eq!(requests.iter().map(|request| request.header("range")).collect::<Vec<_>>(), ranges);
        assert_holds_the_model_alone(&home.path().join(IN_CACHE));
    }
}

#[test]
fn a_damaged_file_is_fetched_again_and_a_proxys_page_is_not_kept() {
    let mut page = Some(response(200, &[], "<html>Sign in</html>"));
    let hub = RawServer::start(move |request| page.take().unwrap_or_else(|| serve(request, 1)));
    let home = tempfile::tempdir().unwrap();
    assert_eq!(route(&hub, home.path(), &[]), None);
    for (name, content) in &files()[2..] {
        hub.requests();
        fs::write(home.path().join(IN_CACHE).join(name), &content[..content.len() - 1]).unwrap();
        assert!(route(&hub, home.path(), &[("HF_HUB_OFFLINE", "1")]).unwrap().contains("damaged"));
        assert_eq!((route(&hub, home.path(), &[]), hub.requests().len()), (None, 1));
        assert_holds_the_model_alone(&home.path().join(IN_CACHE));
    }
}

#[test]
fn hf_home_gives_the_token_takes_the_download_and_loses_no_copy_that_is_there() {
    let hub = RawServer::start(|request| serve(request, 1));
    let home = tempfile::tempdir().unwrap();
    let hf_home = home.path().join("hf");
    let variables = [("HF_HOME", text(&hf_home))];
    let repository = hf_home.join("hub/models--acme--tiny");
    fs::create_dir_all(repository.join("refs")).unwrap();
    fs::write(repository.join("refs/main"), "c0ffee").unwrap();
    fs::write(hf_home.join("token"), "hf_saved\n").unwrap();
    assert_eq!(route(&hub, home.path(), &variables), None);
    assert_eq!(hub.requests()[0].header("authorization"), Some("bearer hf_saved"));

    let mut model = hf_home.join("assets/skillet/models/acme--tiny--main");
    assert_holds_the_model_alone(&model);
    for elsewhere in [repository.join("snapshots/c0ffee"), home.path().join(IN_CACHE)] {
        fs::create_dir_all(elsewhere.parent().unwrap()).unwrap();
        fs::rename(&model, &elsewhere).unwrap();
        assert_eq!((route(&hub, home.path(), &variables), hub.requests().len()), (None, 0));
        model = elsewhere;
    }
}
