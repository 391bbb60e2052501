use std::fs;

use super::Imported;
use crate::support::*;

fn search(method: &str, summary: &str, parameters: &str) -> String {
    format!(
        "paths: {{/search: {{{method}: {{operationId: search, summary: {summary}, parameters: [{parameters}]}}}}}}"
    )
}

const TEXT: &str = "{name: text, in: query, schema: {type: string}}";
const LIMIT: &str = "{name: limit, in: query, schema: {type: integer}}";

#[tokio::test]
async fn the_authors_edits_are_kept_and_each_version_passes_the_gates() {
    let stack = Stack::single().await;
    let (_router, router) = stack.router(&[]).await;
    let api = Imported::new();
    let _worker = stack.worker(&api.server.grant()).await;
    let publish = |status| router.cli(&["publish", "--json", text(&api.path("out"))]).json(status);
    let import =
        |summary, parameters: &str| api.import(&search("post", summary, parameters))["skills"][0].clone();

    import("Searches", TEXT);
    api.edit(
        "search",
        "effects: irreversible",
        "# It only reads.\neffects: idempotent\nexamples: [Find red shoes]",
    );
    api.edit("search", "Searches.", "Finds products.");
    fs::write(api.path("out/search/notes.txt"), "mine").unwrap();
    publish(0);
    let edited = api.manifest("search");
    assert_eq!(import("Searches", TEXT)["status"], "unchanged");
    assert_eq!(api.manifest("search"), edited);

    let added = import("Looks up", &format!("{TEXT}, {LIMIT}"));
    assert_eq!(line(&added, &["status", "version", "effects"]), "updated | 1.1.0 | idempotent");
    assert_eq!(added["changes"][0], "added `input_schema.properties.limit`");
    for kept in ["# It only reads.\neffects: idempotent\nexamples: [Find red shoes]", "Finds products."] {
        assert!(api.manifest("search").contains(kept), "{}", api.manifest("search"));
    }
    assert!(api.path("out/search/notes.txt").exists());
    publish(0);
    assert_eq!(import("Looks up", LIMIT)["version"], "2.0.0");
    publish(0);

    // The same name from another API is stopped even with a higher version and a change note.
    api.edit("search", "imported_from: Shop API", "imported_from: Library API");
    api.edit("search", "2.0.0", "3.0.0");
    assert_problem(&publish(1), "GATE_FAILED", "--prefix");
}

#[test]
fn an_operation_that_became_less_safe_loses_the_authors_milder_effects() {
    let api = Imported::new();
    api.import(&search("post", "Searches", ""));
    api.edit("search", "effects: irreversible", "effects: idempotent");
    let skill = &api.import(&search("patch", "Searches", ""))["skills"][0];
    assert_eq!(line(skill, &["name", "version", "effects"]), "search | 2.0.0 | irreversible");
    assert!(skill["notes"].to_string().contains("from POST /search to PATCH /search"), "{skill}");
}

#[test]
fn names_stay_and_no_folder_is_deleted() {
    let api = Imported::new();
    api.import("paths: {/b: {get: {operationId: list}}, /old: {get: {}}}");
    fs::rename(api.path("out/list"), api.path("out/moved")).unwrap();
    let report = api.import("paths: {/a: {get: {operationId: list}}, /b: {get: {operationId: list}}}");
    let skills = lines(&report["skills"], &["name", "folder", "status"]);
    assert_eq!(skills, ["get_a | out/get_a | created", "list | out/moved | unchanged"]);
    assert_eq!(lines(&report["removed"], &["name", "source"]), ["get_old | GET /old"]);
    assert!(api.path("out/get_old/skill.yaml").exists());

    let other = api.document("paths: {/c: {get: {operationId: list}}}").replace("Shop", "Library");
    let report = api.add(&other, &["--json"]).json(0);
    assert_eq!((&report["skills"][0]["name"], &report["removed"]), (&json!("library_list"), &json!([])));
    assert_eq!(api.add(&other, &["--json", "--prefix", "lib"]).json(0)["skills"][0]["name"], "lib_list");
}

#[test]
fn a_reworded_title_is_the_same_api_and_another_title_is_not() {
    let api = Imported::new();
    let document = api.document(&search("get", "Searches", TEXT));
    let titled = |title| {
        let report = api.add(document.replace("Shop API", title), &["--json"]).json(0);
        line(&report["skills"][0], &["name", "status"])
    };
    assert_eq!(titled("Shop API"), "search | created");
    assert_eq!(titled("The Shop REST API v2"), "search | unchanged");
    assert_eq!(titled("Library API"), "library_search | created");
}

#[test]
fn a_manifest_that_cannot_be_merged_is_left_as_it_is() {
    let api = Imported::new();
    api.import(&search("get", "Searches", TEXT));
    api.edit("search", "effects: none", "effects: none\nresult_summarizer: Found {{ input.text }}");
    let edited = api.manifest("search");
    let report = api.add(api.document(&search("get", "Searches", LIMIT)), &["--json"]).json(1);
    assert!(line(&report["skipped"][0], &["why"]).contains("result_summarizer"), "{report}");
    assert_eq!(api.manifest("search"), edited);
}

#[test]
fn a_skill_stays_with_its_endpoint_when_ids_are_renumbered_and_is_not_mild_on_another() {
    let api = Imported::new();
    api.import("paths: {/drafts: {post: {operationId: create}}}");
    api.edit("create", "effects: irreversible", "effects: idempotent");
    api.import("paths: {/payments: {post: {operationId: create}}, /drafts: {post: {operationId: create_1}}}");
    assert!(["/drafts", "effects: idempotent"].iter().all(|words| api.manifest("create").contains(words)));
    api.import("paths: {/refunds: {post: {operationId: create_1}}}");
    assert!(["/refunds", "effects: irreversible"].iter().all(|words| api.manifest("create").contains(words)));
}
