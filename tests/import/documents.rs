use std::fs;

use super::Imported;
use crate::support::*;

#[test]
fn an_operation_that_cannot_be_imported_is_listed_and_stops_no_other() {
    let api = Imported::new();
    fs::create_dir_all(api.path("out/mine")).unwrap();
    fs::write(api.path("out/mine/skill.yaml"), "mine").unwrap();
    let report = api.import(
        r##"
paths:
  /upload: {post: {requestBody: {content: {application/x-www-form-urlencoded: {schema: {required: [f], properties: {f: {format: binary}}}}}}}}
  /photo: {put: {requestBody: {content: {multipart/mixed: {}}}}}
  /lost: {$ref: "other.yaml"}
  /mine: {get: {operationId: mine}}
  /a: {get: {operationId: same}, put: {operationId: Same}}
  /b: {put: {requestBody: {content: {application/json: {schema: {$ref: "#/nowhere"}}}}}}
"##,
    );
    assert_eq!(
        lines(&report["skills"], &["name", "source"]),
        ["same | GET /a", "put_a | PUT /a", "put_b | PUT /b"]
    );
    let skipped = lines(&report["skipped"], &["source", "why"]);
    assert_eq!(skipped.len(), 4);
    for (line, words) in skipped.iter().zip(["needs `f`", "multipart/mixed", "`$ref`", "no import wrote it"])
    {
        assert!(line.contains(words), "{line}");
    }
    assert!(report["skills"][2]["notes"].to_string().contains("#/nowhere"), "{report}");
    assert_eq!(api.manifest("mine"), "mine");
    fs::remove_dir_all(api.path("out/mine")).unwrap();
    Output::of(&mut skillet(&["check", "--json", text(&api.path("out"))])).json(0);
}

#[test]
fn a_document_is_the_same_in_any_encoding_and_only_chooses_among_its_operations() {
    let api = Imported::new();
    let document = api
        .document("paths:\n  /pets: {get: {operationId: listPets}, post: {tags: [admin]}}\n  /b: {get: {}}");
    let shown = api.add(&document, &[]).stdout;
    assert!(shown.contains(&format!("skillet mcp --skills out --allow-http {}", api.server.url)), "{shown}");
    let utf16 = Vec::from_iter(
        format!("\u{feff}{}", document.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes),
    );
    let report = api.add(utf16, &["--json", "--only", "list_*", "--only", "admin"]).json(0);
    assert_eq!(
        lines(&report["skills"], &["name", "status"]),
        ["list_pets | unchanged", "post_pets | unchanged"]
    );
    assert_eq!(report["removed"], json!([]));
    assert_problem(
        &api.add(&document, &["--json", "--only", "cat*"]).json(1),
        "COMMAND_FAILED",
        "matches none",
    );
}

#[test]
fn a_relative_server_starts_at_the_documents_url_or_needs_a_base_url() {
    let api = Imported::new();
    let server = json!({"url": "/{version}", "variables": {"version": {"default": "v2"}}});
    let document = json!({"openapi": "3.1.0", "servers": [server], "paths": {"/a": {"get": {}}}}).to_string();
    assert_problem(&api.add(&document, &["--json"]).json(1), "COMMAND_FAILED", "--base-url");

    let served = document.clone();
    api.server.respond_with(move |_, _| Reply::json(200, &served));
    let (url, out) = (api.server.at("/docs/openapi.json"), api.path("out"));
    Output::of(&mut skillet(&["add", "openapi", &url, "--out", text(&out), "--json"])).json(0);
    assert_eq!(api.sends("get_a", json!({}), &[]).path, "/v2/a");

    api.add(&document, &["--json", "--base-url", &api.server.at("/test/")]).json(0);
    assert_eq!(api.add(&document, &["--json"]).json(0)["skills"][0]["status"], "unchanged");
    assert_eq!(api.sends("get_a", json!({}), &[]).path, "/test/a");
}

#[test]
fn what_is_not_a_document_is_refused_with_the_reason() {
    let api = Imported::new();
    let aliases = (1..30).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1));
    let multiplying = format!("openapi: 3.0.0\na0: &a0 x\n{}", String::from_iter(aliases));
    let deep = format!("{{\"a\": {}", "[".repeat(100_000));
    for (document, words) in [
        ("<!doctype html>", "HTML"),
        ("{\"openapi\": \"3.0.0\",", "line 1"),
        ("name: a", "`openapi: 3.x`"),
        ("openapi: 3.0.0", "nothing to import"),
        (&multiplying, "YAML"),
        (&deep, "JSON"),
    ] {
        assert_problem(&api.add(document, &["--json"]).json(1), "COMMAND_FAILED", words);
    }
    assert!(!api.path("out").exists());
}
