//! A value stays one path segment, query value, header or field.

use super::*;

#[test]
fn a_value_stays_one_segment_and_cannot_name_another_resource() {
    let api = Wrapped::new("", "url: 'URL/orders/{{ input.id }}/lines?view={{ input.view }}'");
    let sent = api.sends(json!({"id": "../a/b?c=1#d %2e 订", "view": "x&admin=1"}));
    assert_eq!(sent.path, "/orders/..%2Fa%2Fb%3Fc%3D1%23d%20%252e%20%E8%AE%A2/lines");
    assert_eq!(sent.query, "view=x%26admin%3D1");
    assert_eq!(api.sends(json!({"id": [1, "b"], "view": ""})).path, "/orders/1,b/lines");
    for id in [json!(""), json!("."), json!(".."), json!(null), json!([]), json!(["a,b"])] {
        assert_problem(&api.run(1, json!({"id": id, "view": ""})), "PARAM_INVALID", "`id` cannot be sent");
    }
    assert_eq!(api.server.received("/").len(), 2);
}

#[test]
fn a_query_and_headers_leave_nulls_out_and_keep_digits() {
    let config = "url: 'URL/', query: {a: {{ input.a }}, b: {{ input.b }}, 'c<': {{ input.c }}}, headers: {X-A: {{ input.a }}, X-B: {{ input.b }}}";
    let api = Wrapped::new("", config);
    let sent = api.sends(exact(r#"{"a": 12345678901234567890.10, "b": null, "c": "1&d=2+3"}"#));
    assert_eq!(sent.query, "a=12345678901234567890.10&c%3C=1%26d%3D2%2B3");
    assert_eq!(sent.header("x-a"), "12345678901234567890.10");
    assert!(!sent.headers.contains_key("x-b") && !sent.headers.contains_key("idempotency-key"));
    assert_eq!(api.sends(json!({"c": {"admin": true}})).query, "c%3C=%7B%22admin%22%3Atrue%7D");
    assert_problem(&api.run(1, json!({"b": "1\r\nX-Admin: 1"})), "PARAM_INVALID", "line break");
    assert_problem(&api.run(1, json!({"c": vec![0; 20_000]})), "PARAM_INVALID", "over 10000 fields");
}

#[test]
fn lists_and_maps_are_written_in_the_encoding_that_the_step_names() {
    let list = json!([1, "a/b"]);
    for (encoding, value, query) in [
        ("repeat", &list, "v=1&v=a%2Fb"),
        ("comma", &list, "v=1,a%2Fb"),
        ("space", &list, "v=1%20a%2Fb"),
        ("pipe", &list, "v=1%7Ca%2Fb"),
        ("json", &list, "v=%5B1%2C%22a%2Fb%22%5D"),
        ("brackets", &json!({"a": {"b": [true]}, "c": null}), "v%5Ba%5D%5Bb%5D%5B0%5D=true"),
    ] {
        let config = format!("url: 'URL/', query: {{v: '{{{{ input.v }}}}'}}, encoding: {{v: {encoding}}}");
        assert_eq!(Wrapped::new("", &config).sends(json!({"v": value})).query, query);
    }
}

#[test]
fn a_json_body_tells_an_absent_field_from_a_null() {
    let config = "method: patch, url: 'URL/', json: {note: {{ input.note }}, total: {{ input.total }}, to: {city: {{ input.city }}}}";
    let api = Wrapped::new("effects: idempotent", config);
    let sent = api.sends(exact(r#"{"note": null, "total": 19.90}"#));
    assert_eq!((sent.method.as_str(), sent.header("content-type")), ("PATCH", "application/json"));
    assert_eq!(sent.body, r#"{"note":null,"total":19.90,"to":{}}"#);
}

#[test]
fn forms_and_texts_are_sent_with_their_media_types() {
    let send = |body: &str| {
        let api = Wrapped::new("effects: idempotent", &format!("method: POST, url: 'URL/', {body}"));
        let sent = api.sends(json!({"a\"": "x&y\r\n", "b": [1, {"c": 2}], "d": null}));
        (sent.header("content-type").to_owned(), sent.body)
    };
    let form = "a%22=x%26y%0D%0A&b=1&b=%7B%22c%22%3A2%7D";
    assert_eq!(send("form: {{ input }}"), ("application/x-www-form-urlencoded".into(), form.into()));
    assert_eq!(send("text: '<a/>', headers: {Content-Type: text/xml}"), ("text/xml".into(), "<a/>".into()));

    let (media_type, body) = send("multipart: {{ input }}");
    let boundary = media_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let parts = [
        "--B\r\nName=\"a%22\"\r\n\r\nx&y\r\n\r\n",
        "--B\r\nName=\"b\"\r\n\r\n1\r\n",
        "--B\r\nName=\"b\"\r\nContent-Type: application/json\r\n\r\n{\"c\":2}\r\n--B--\r\n",
    ];
    assert_eq!(
        body.replace(boundary, "B").replace("Content-Disposition: form-data; name", "Name"),
        parts.concat()
    );
}

#[test]
fn check_refuses_a_request_that_could_leave_its_origin_or_its_grants() {
    let server = Upstream::start(|_, _| Reply::Status(200));
    for (config, words) in [
        ("url: 'URL{{ input.rest }}'", "literal origin"),
        ("url: 'https://{{ input.host }}/a'", "literal origin"),
        ("url: 'URL/{% if input.a %}a{% endif %}'", "only text"),
        ("url: 'https://other.example/'", "dependencies.http"),
        ("url: 'https://me:pw@other.example/'", "auth.basic"),
        ("url: 'URL/{{ steps.later.id }}'", "later"),
        ("url: 'URL/', method: POST", "effects: irreversible"),
        ("url: 'URL/', headers: {Host: other.example}", "cannot set `host`"),
        ("url: 'URL/', json: {}, form: {}", "second body"),
        ("url: 'URL/', auth: {bearer: TOKEN}", "dependencies.secrets"),
        ("url: 'URL/', auth: {bearer: sk-pasted}", "not its value"),
    ] {
        let folder = SkillDir::with(&[("api", &one_step(&server, "", "", config))]);
        let checked = Output::of(&mut skillet(&["check", "--json", folder.root()])).json(1).to_string();
        assert!(checked.contains(words) && !checked.contains("sk-pasted"), "{config}: {checked}");
    }
}

#[test]
fn a_step_needs_the_operators_grant_and_is_scripted_in_a_case() {
    let api = Wrapped::new("", "url: 'URL/orders/{{ input.id }}'");
    assert_problem(&api.folder.run(1, "api", json!({"id": 1}), &[]), "CAPABILITY_DENIED", "--allow-http");
    let cases = "cases:
      - name: finds an order
        arguments: {id: 7}
        given: {http: [{url: 'URL/orders/7', body: {total: 19.90}}]}
        expect: {output: {status: 200, body: {total: 19.90}}, that: requests | length == 1}
      - name: times out
        arguments: {id: 7}
        given: {http: [{url: 'URL/*', error: timeout}]}
        expect: {problem: NETWORK_TIMEOUT}";
    api.folder.write("api/cases.yaml", cases.replace("URL", &api.server.url));
    let report = Output::of(&mut skillet(&["test", "--json", "--no-hostile", api.folder.root()])).json(0);
    assert_eq!((&report["passed"], api.server.received("/").len()), (&json!(2), 0));
}
