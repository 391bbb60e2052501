use serde_json::{Value, json};

use super::*;
use crate::{Cut, JsonText, shorten};

const PAGE: usize = 20 << 10;

fn selected(whole: impl ToString, path: &str) -> String {
    select(&whole.to_string(), path, 0, PAGE).unwrap().json.as_str().into()
}

fn issues(count: usize, text: &str) -> Value {
    let issue = |id| json!({"id": id, "state": if id % 1000 == 7 { "open" } else { "closed" }, "text": text});
    json!({"status": 200, "body": {"items": (0..count).map(issue).collect::<Value>()}, "headers": {"x-next": "2"}})
}

#[test]
fn a_path_gives_a_value_a_slice_a_field_of_each_item_or_the_items_that_pass_a_filter() {
    let whole = issues(3000, "a").to_string();
    for (path, expected) in [
        ("status", "200"),
        ("$.body.items[-1].id", "2999"),
        (" .body.items.[3].id ", "3"),
        ("headers.x-next", r#""2""#),
        ("body.items[100:103].id", "[100,101,102]"),
        ("body.items[5:6].id", "[5]"),
        ("body.items[-2:].id", "[2998,2999]"),
        ("body.items[1,3].id", "[1,3]"),
        ("body.items[?@.state=='open'].id", "[7,1007,2007]"),
        ("body.items[?(@.id > 2000 && search(@.state, '^op'))].id", "[2007]"),
        ("body.items[?match(@.state, 'op|o.en') && !match(@.state, 'pen')].id", "[7,1007,2007]"),
        ("body.items[?search(@.state, '(') || search(@.id, '7')]", "[]"),
        ("..x-next", r#"["2"]"#),
        ("headers.*", r#"["2"]"#),
        ("body.items[6:8]['state', \"id\"]", r#"[{"state":"closed","id":6},{"state":"open","id":7}]"#),
        ("body.items[6]['id','absent']", r#"{"id":6}"#),
    ] {
        assert_eq!(selected(&whole, path), expected, "{path}");
    }
}

#[test]
fn every_path_of_a_cut_selects_what_was_cut() {
    let long = "k".repeat(300);
    let keys = [
        "a.b",
        "城市",
        "it's",
        "a\\b\"",
        "",
        " x ",
        "$",
        "$ref",
        "*",
        "0",
        "a\nb\u{1f}",
        "[0]",
        "😀\u{a0}",
        &long,
    ];
    for key in keys {
        let text = "字".repeat(40_000);
        for whole in [json!({key: text}), json!({"body": [{key: {key: text}}]})] {
            let (_, cuts) = shorten(&whole, PAGE);
            let [Cut { path, total: 40_000, .. }] = &cuts[..] else { panic!("{cuts:?}") };
            let end =
                select(&whole.to_string(), path, 39_998, PAGE).unwrap_or_else(|it| panic!("{path}: {it}"));
            assert_eq!((end.json.as_str(), end.next_offset), (r#""字字""#, None), "{path}");
        }
    }
}

#[test]
fn pages_are_bounded_and_together_hold_everything() {
    let text = "\"字\u{1}\n".repeat(20_000);
    let map: Value = (0..5000).map(|n| (format!("key{n}"), json!(n))).collect();
    let whole = json!({"list": issues(3000, "a")["body"]["items"], "text": text, "map": map});
    let pages = |path: &str| {
        let (mut pages, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next {
            let page = select(&whole.to_string(), path, offset, PAGE).unwrap();
            assert!(page.json.as_str().len() + JsonText::new(&page.cuts).as_str().len() <= PAGE, "{path}");
            next = page.next_offset;
            assert_eq!(page.cuts.first().map(|cut| (&*cut.path, cut.shown)), next.map(|end| (path, end)));
            pages.push(page.json.to_value());
        }
        assert!(pages.len() > 1, "{path}");
        pages
    };
    let joined = |path| pages(path).iter().flat_map(crate::json::items).cloned().collect::<Value>();
    assert_eq!(joined("list"), whole["list"]);
    assert_eq!(joined("list[*].state").as_array().unwrap().len(), 3000);
    assert!(pages("text").iter().map(|page| page.as_str().unwrap()).collect::<String>() == text);
    let maps = pages("map").into_iter().flat_map(|page| page.as_object().unwrap().clone());
    assert_eq!(maps.collect::<Value>(), map);
    assert_eq!(select(&whole.to_string(), "list", 3001, PAGE).unwrap_err().code, Code::REQUEST_INVALID);
}

#[test]
fn a_cut_inside_a_match_has_its_path_in_the_output() {
    let page = select(&issues(9, &"a".repeat(50_000)).to_string(), "body.items[?@.id > 6]", 0, PAGE).unwrap();
    let cut = |path: &str, shown, total| Cut { path: path.into(), shown, total };
    assert_eq!(page.cuts, [cut("body.items[?@.id > 6]", 1, 2), cut("body.items[7].text", 8000, 50_000)]);
}

#[test]
fn numbers_keep_their_digits_and_are_compared_by_all_of_them() {
    let whole = r#"[{"n":1234567890123456788},{"n":1234567890123456789},{"n":1234567890123456790},
        {"n":19.90},{"n":0.1},{"n":0.10000000000000000001},{"n":-0.0},{"n":1e+350},{"n":2e+350}]"#;
    for (filter, expected) in [
        ("@.n==1234567890123456789", "[1234567890123456789]"),
        ("1234567890123456790 == @.n", "[1234567890123456790]"),
        ("@.n==1234567890123456791", "[]"),
        ("@.n > 1234567890123456788 && @.n < 1e30", "[1234567890123456789,1234567890123456790]"),
        ("@.n == $[0].n", "[1234567890123456788]"),
        ("@.n == 19.9", "[19.90]"),
        ("@.n == 0.1", "[0.1]"),
        ("@.n == 0 && length(@) == 1", "[-0.0]"),
        ("@.n > 1e350", "[2e+350]"),
    ] {
        assert_eq!(selected(whole, &format!("[?{filter}].n")), expected, "{filter}");
    }
}

#[test]
fn a_path_that_matches_nothing_says_what_is_there() {
    let whole = issues(30, "a").to_string();
    let list = "`body.items` is a list of 30 items; the first is a map with the keys `id`, `state`, `text`.";
    for (path, said) in [
        ("items[0]", "The output is a map with the keys `status`, `body`, `headers`."),
        ("body.items[30].id", list),
        ("body.items.id", list),
        ("status.code", "`status` is `200`."),
    ] {
        let problem = select(&whole, path, 0, PAGE).unwrap_err();
        assert_eq!(
            (problem.code, problem.message),
            (Code::PATH_NOT_FOUND, format!("Nothing matches `{path}`. {said}"))
        );
    }
    let empty = select(&whole, "body.items[?@.status=='open'].id", 0, PAGE).unwrap();
    assert!(empty.json.as_str() == "[]" && empty.note.unwrap().ends_with(list));
    let mistyped = select(&whole, "body.items[?@.state > 1]", 0, PAGE).unwrap();
    assert!(mistyped.note.unwrap().ends_with("its `state` is text."));
    for path in ["body.items[", "body.items[].id", "body...id", "body.items[?@.id = 1]", "['a"] {
        assert_eq!(select(&whole, path, 0, PAGE).unwrap_err().code, Code::REQUEST_INVALID, "{path}");
    }
}

#[test]
fn json_inside_a_text_is_selected_from_if_the_text_is_long_or_the_whole_output() {
    let inner = format!("{:#}", issues(300, "a"));
    assert_eq!(selected(json!(inner), "body.items[299].id"), "299");
    assert_eq!(selected(json!({"content": inner}), "content.body.items[299].id"), "299");
    assert_eq!(selected(json!("[4, 5]"), "[1]"), "5");
    assert_eq!(selected(json!({"short": "[4, 5]"}), "short"), r#""[4, 5]""#);
    assert_eq!(selected(json!("[not JSON"), ""), r#""[not JSON""#);
}

#[test]
fn a_page_of_deep_maps_shows_at_least_one_key() {
    let leaf = json!("x".repeat(40));
    let tree = (0..5).fold(leaf, |inner, _| (0..5).map(|n| (format!("key{n}"), inner.clone())).collect());
    let page = select(&tree.to_string(), "$", 0, 20 << 10).unwrap();
    assert!(page.json.as_str().starts_with(r#"{"key0":{"key0""#) && page.cuts.len() > 1, "{page:?}");
}
