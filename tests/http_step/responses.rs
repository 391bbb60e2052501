//! What a response becomes: an output, or a problem.

use super::*;

#[test]
fn a_body_is_returned_as_its_media_type_says_and_also_when_it_is_something_else() {
    let api = Wrapped::new("", "url: 'URL/'");
    for (media_type, sent, body) in [
        (
            "application/json",
            &b"\xef\xbb\xbf{\"id\": 18446744073709551616, \"p\": 1.10}"[..],
            r#"{"id":18446744073709551616,"p":1.10}"#,
        ),
        ("application/json", br#"["cut \ud83d", "\ud83d\ude00", "\\ud83d"]"#, r#"["cut �","😀","\\ud83d"]"#),
        ("application/problem+json", b"[1]", "[1]"),
        ("application/json", b"<html>", r#""<html>""#),
        ("text/plain", b"007", r#""007""#),
        ("text/plain; charset=GBK", b"\xb6\xa9\xb5\xa5", r#""订单""#),
        ("image/png", b"\x89PNG", r#""iVBORw==""#),
        ("application/json", b"", "null"),
    ] {
        api.server.respond_with(move |_, _| Reply::Typed(201, media_type, sent.into()));
        let output = &api.run(0, json!({}))["output"];
        assert_eq!((output["body"].to_string().as_str(), &output["status"]), (body, &json!(201)));
        assert_eq!(output["encoding"] == "base64", media_type == "image/png");
        assert_eq!(
            (&output["headers"]["content-type"], &output["headers"]["set-cookie"]),
            (&json!(media_type), &json!(null))
        );
    }
}

#[test]
fn a_failing_status_is_a_problem_with_the_servers_words_unless_the_step_expects_it() {
    let api = Wrapped::new("", "url: 'URL/{{ input.status }}', ok_statuses: [410]");
    api.server.respond_with(|received, _| match received.path[1..].parse().unwrap() {
        302 => Reply::Redirect("/200".into()),
        status => Reply::json(status, r#"{"error": "no such order"}"#),
    });
    let run = |exit, status: u16| api.run(exit, json!({"status": status}));
    for (status, code) in [
        (404, "UPSTREAM_REJECTED"),
        (402, "UPSTREAM_REJECTED"),
        (403, "UPSTREAM_DENIED"),
        (503, "SKILL_UNAVAILABLE"),
    ] {
        assert_problem(&run(1, status), code, "no such order");
    }
    assert_problem(&run(1, 302), "UPSTREAM_REJECTED", "redirect to /200 was not followed");
    assert_eq!(run(0, 410)["output"]["body"]["error"], "no such order");
    assert!(api.server.received("/200").is_empty());
}

#[test]
fn a_response_is_bounded_in_size_and_in_time() {
    let api = Wrapped::new("limits: {http_bytes: 64KiB}", "url: 'URL/'");
    api.server.respond_with(|_, _| Reply::Body("x".repeat(100_000)));
    assert_problem(&api.run(1, json!({})), "HTTP_LIMIT", "limits.http_bytes");
    let api = Wrapped::new("timeout_seconds: 2", "url: 'URL/'");
    api.server.respond_with(|_, _| Reply::Silence);
    assert_problem(&api.run(1, json!({})), "NETWORK_TIMEOUT", &api.server.url);
}
