use super::Imported;
use crate::support::*;

#[test]
fn arguments_are_flat_and_only_what_was_given_is_sent() {
    let api = Imported::new();
    api.import(
        r#"
paths:
  /orders/{id}:
    parameters: [{name: id, in: path, schema: {type: integer}}]
    patch:
      operationId: updateOrder
      description: "Sets {{ input.id }} and {% if %}: # not YAML"
      parameters:
        - {name: "filter[id]", in: query, schema: {type: string}}
        - {name: "it's {{ 1 }}", in: query, schema: {type: string}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string}}
      requestBody:
        content:
          application/merge-patch+json:
            schema:
              required: [created]
              properties:
                id: {type: string}
                created: {type: string, readOnly: true}
                state: {type: string, default: open}
                note: {type: string, nullable: true}
                address: {properties: {city: {type: string}}}
                items: {type: array}
                城市: {type: string}
                "0": {type: string}
"#,
    );
    let arguments = json!({
        "id": 7, "body_id": "b", "filter[id]": "a&b", "it's {{ 1 }}": "x", "X-Trace": "t", "note": null, "城市": "北京", "0": "z",
    });
    let sent = api.sends("update_order", arguments, &[]);
    assert_eq!([&sent.method, &sent.path], ["PATCH", "/v1/orders/7"]);
    assert_eq!([sent.parameter("filter[id]"), sent.parameter("it's {{ 1 }}")], ["a&b", "x"]);
    assert_eq!([sent.header("x-trace"), sent.header("content-type")], ["t", "application/merge-patch+json"]);
    assert_ne!(sent.header("idempotency-key"), "");
    assert_eq!(sent.body, r#"{"id":"b","note":null,"城市":"北京","0":"z"}"#);
    let refused = api.run(1, "update_order", json!({"id": 7, "created": "today"}), &[]);
    assert_problem(&refused, "PARAM_INVALID", "created");
}

#[test]
fn styles_are_written_as_the_document_says() {
    let api = Imported::new();
    api.import(
        r#"
paths:
  /a/{label}/{matrix}/{undeclared}?beta=true#b:
    get:
      operationId: find
      parameters:
        - {name: label, in: path, style: label, schema: {type: string}}
        - {name: matrix, in: path, style: matrix, schema: {type: array}}
        - {name: each, in: query, schema: {type: array}}
        - {name: commas, in: query, explode: "false", schema: {type: array}}
        - {name: pipes, in: query, style: pipeDelimited, schema: {type: array}}
        - {name: deep, in: query, style: deepObject, schema: {type: object}}
        - {name: page, in: query, schema: {properties: {size: {}, number: {}}}}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: X-Where, in: header, content: {application/json: {schema: {type: object}}}}
        - {name: theme, in: cookie, schema: {type: string}}
        - {name: width, in: cookie, schema: {type: integer}}
      responses: {304: {description: Not modified.}}
"#,
    );
    api.server.respond_with(|_, _| Reply::Status(304));
    let all = json!({
        "label": "x", "matrix": [1, 2], "undeclared": "u/v", "each": [1, 2], "commas": [1, 2], "pipes": [1, 2],
        "deep": {"k": 1}, "page": {"size": 5}, "where": {"k": 1}, "X-Where": {"k": 1}, "theme": "a;b", "width": 0,
    });
    let sent = api.sends("find", all, &[]);
    assert_eq!(sent.path, "/v1/a/.x/;matrix=1,2/u%2Fv");
    let query = "beta=true&each=1&each=2&commas=1,2&pipes=1%7C2&deep%5Bk%5D=1&size=5&where=%7B%22k%22%3A1%7D";
    assert_eq!(sent.query, query);
    assert_eq!(
        [&sent.header("x-where").replace(' ', ""), sent.header("cookie")],
        [r#"{"k":1}"#, "theme=a%3Bb; width=0"]
    );

    let mut least = json!({"label": "x", "matrix": [1], "undeclared": "u"});
    let sent = api.sends("find", least.clone(), &[]);
    assert!(
        sent.query == "beta=true"
            && !sent.headers.contains_key("cookie")
            && !sent.headers.contains_key("x-where")
    );
    least["page"] = json!({"colour": "red"});
    assert_problem(&api.run(1, "find", least, &[]), "PARAM_INVALID", "colour");
}

#[test]
fn a_body_that_is_not_a_plain_object_is_one_argument() {
    let api = Imported::new();
    api.import(
        r#"
paths:
  /list: {put: {requestBody: {required: true, content: {application/json: {schema: {type: array}}}}}}
  /free: {put: {requestBody: {content: {application/json: {schema: {properties: {a: {}}, additionalProperties: true}}}}}}
  /optional: {put: {requestBody: {required: false, content: {application/json: {schema: {properties: {a: {}}}}}}}}
  /text: {put: {requestBody: {content: {text/csv: {}}}}}
"#,
    );
    assert_eq!(api.sends("put_list", json!({"body": [1]}), &[]).body, "[1]");
    assert_eq!(api.sends("put_free", json!({"body": {"z": 1}}), &[]).body, r#"{"z":1}"#);
    assert_eq!(api.sends("put_optional", json!({}), &[]).body, "");
    let sent = api.sends("put_text", json!({"body": "a,b"}), &[]);
    assert_eq!([sent.header("content-type"), &sent.body], ["text/csv", "a,b"]);
}

#[test]
fn a_swagger_form_has_its_collection_formats_and_no_token_argument() {
    let api = Imported::new();
    let document = json!({
        "swagger": "2.0", "info": {"title": "Chat Web API"}, "schemes": ["http"], "basePath": "/api",
        "host": api.server.url.trim_start_matches("http://"),
        "securityDefinitions": {"chatAuth": {"type": "oauth2", "flow": "accessCode"}},
        "security": [{"chatAuth": ["write"]}],
        "paths": {"/chat.post": {"post": {"parameters": [
            {"name": "token", "in": "formData", "required": true, "description": "Authentication token."},
            {"name": "to", "in": "formData", "type": "array", "items": {"type": "string"}, "required": "true"},
            {"name": "tag", "in": "formData", "type": "array", "collectionFormat": "multi"},
        ]}}},
    });
    let report = api.add(document.to_string(), &["--json"]).json(0);
    assert_eq!(report["grants"], json!([format!("--allow-http {}", api.server.url), "--secret CHAT_TOKEN"]));
    let sent = api.sends("post_chat_post", json!({"to": ["a", "b"], "tag": [1, 2]}), &["CHAT_TOKEN"]);
    assert_eq!([&sent.path, &sent.body], ["/api/chat.post", "to=a,b&tag=1&tag=2"]);
    assert_eq!(sent.header("authorization"), "Bearer chat_token");
}

#[test]
fn a_file_is_sent_as_the_body_or_as_a_part() {
    let api = Imported::new();
    api.import(
        r#"
paths:
  /photo: {put: {requestBody: {content: {image/png: {}}}}}
  /scans:
    post:
      requestBody:
        required: false
        content:
          multipart/form-data:
            schema:
              properties:
                note: {type: string, format: file}
                cover: {type: string, format: binary, maxLength: 5}
                pages: {type: array, items: {format: binary}}
"#,
    );
    std::fs::write(api.path("page.txt"), "第一页").unwrap();
    let send = |skill: &str, arguments: &str, names: &[&str]| {
        let mut command = skillet(&["run", "--json", &format!("out/{skill}"), "--args", arguments]);
        command.args(names.iter().map(|name| format!("--upload={name}=page.txt")));
        Output::of(command.current_dir(api.path("")).args(api.server.grant())).json(0);
        api.server.received("/").pop().unwrap()
    };
    let photo = send("put_photo", "{}", &["body"]);
    assert_eq!([photo.header("content-type"), &photo.body], ["image/png", "第一页"]);
    let scans = send("post_scans", r#"{"note": "no id"}"#, &["cover", "pages", "pages"]).body;
    let count = |part| scans.matches(part).count();
    assert_eq!([r#"name="pages"; filename="page.txt""#, "第一页", "no id"].map(count), [2, 3, 1], "{scans}");
}

#[test]
fn each_security_scheme_becomes_a_secret() {
    let api = Imported::new();
    api.server
        .respond_with(|_, _| Reply::json(200, r#"{"access_token": "fetched", "token_type": "Bearer"}"#));
    let report = api.import(
        r#"
components:
  securitySchemes:
    basicAuth: {type: http, scheme: Basic}
    ApiKeyAuth: {type: apiKey, in: query, name: key}
    OAuth2: {type: oauth2, flows: {clientCredentials: {tokenUrl: /token, scopes: {}}}}
    tls: {type: mutualTLS}
paths:
  /both: {get: {security: [{tls: []}, {basicAuth: [], ApiKeyAuth: []}], parameters: [{name: key, in: query, required: true}]}}
  /client: {get: {security: [{OAuth2: [read]}]}}
  /open: {get: {security: [{}, {ApiKeyAuth: []}]}}
  /declared: {get: {parameters: [{name: X-Auth-Token, in: header, required: true}]}}
  /tls: {get: {security: [{tls: []}]}}
"#,
    );
    assert_eq!(
        lines(&report["skipped"], &["source", "why"]),
        ["GET /tls | a step cannot authenticate with `mutualtls`"]
    );
    let sent = api.sends("get_both", json!({}), &["SHOP_LOGIN", "SHOP_API_KEY"]);
    assert!(sent.query == "key=shop_api_key" && sent.header("authorization").starts_with("Basic "));
    let sent = api.sends("get_client", json!({}), &["SHOP_CLIENT_ID", "SHOP_CLIENT_SECRET"]);
    assert_eq!(sent.header("authorization"), "Bearer fetched");
    assert_eq!(api.sends("get_open", json!({}), &[]).query, "");
    assert_eq!(
        api.sends("get_declared", json!({}), &["SHOP_AUTH_TOKEN"]).header("x-auth-token"),
        "shop_auth_token"
    );
}

#[test]
fn only_what_is_safe_is_retried_whatever_the_author_makes_of_effects() {
    let api = Imported::new();
    let report = api.import("paths: {/a: {get: {}, put: {}, delete: {}, patch: {}}, /b: {post: {}}}");
    assert_eq!(
        lines(&report["skills"], &["effects"]),
        ["none", "idempotent", "idempotent", "irreversible", "irreversible"]
    );
    api.server.respond_with(|_, earlier| Reply::Status(if earlier == 0 { 503 } else { 200 }));
    api.edit("post_b", "effects: irreversible", "effects: idempotent");
    assert_eq!(api.run(0, "post_b", json!({}), &[])["attempts"], 2);
    api.edit("put_a", "effects: idempotent", "effects: irreversible");
    api.run(1, "put_a", json!({}), &[]);
    assert_eq!(api.server.received("/v1/a").len(), 1);
}

#[test]
fn with_a_credential_a_skill_sends_its_users_token_also_after_the_next_import() {
    let api = Imported::new();
    let document = api.document(
        "security: [{login: []}]
components: {securitySchemes: {login: {type: http, scheme: bearer}}}
paths: {/me: {get: {operationId: me}}}",
    );
    for flags in [&["--json", "--credential", "user"][..], &["--json"]] {
        assert!(!api.add(&document, flags).json(0)["grants"].to_string().contains("--secret"));
    }
    assert_problem(&api.run(1, "me", json!({}), &[]), "CREDENTIAL_MISSING", "user");
    std::fs::write(api.path("token"), "danas-token").unwrap();
    let mut command =
        skillet(&["run", "--json", "out/me", "--subject", "dana", "--credential", "user=@token"]);
    Output::of(command.current_dir(api.folder.path()).args(api.server.grant())).json(0);
    assert_eq!(api.server.received("/")[0].header("authorization"), "Bearer danas-token");
}

#[test]
fn a_patch_is_sent_as_a_merge_and_a_subtypes_fields_are_sent() {
    let api = Imported::new();
    api.import(
        "paths:
  /a:
    patch:
      operationId: patch
      requestBody: {content: {application/json-patch+json: {schema: {type: object}}, application/merge-patch+json: {schema: {type: object}}}}
    post:
      operationId: pay
      requestBody: {content: {application/json: {schema: {properties: {type: {type: string}}, discriminator: {propertyName: type}}}}}",
    );
    assert_eq!(
        api.sends("patch", json!({"body": {}}), &[]).header("content-type"),
        "application/merge-patch+json"
    );
    let card = json!({"type": "Card", "number": "1"});
    assert_eq!(api.sends("pay", json!({"body": card}), &[]).body, card.to_string());
}

#[test]
fn a_documents_server_is_quoted_in_the_grants_that_are_pasted_into_a_shell() {
    let document = "openapi: 3.0.3\nservers: [{url: 'http://a$(b).localhost'}]\npaths: {/a: {get: {}}}";
    let report = Imported::new().add(document, &["--json"]).json(0);
    assert_eq!(report["grants"], json!(["--allow-http 'http://a$(b).localhost'"]));
}
