use super::*;
use crate::server::Address;

const TOKEN: &str = "ghp_0123456789abcdefghij";

fn config(servers: &str) -> Config {
    let config = Config::parse(&format!(r#"{{"mcpServers": {{{servers}}}}}"#)).unwrap();
    Config { variable: |name| (name == "PASSED").then(|| TOKEN.into()), ..config }
}

#[test]
fn a_file_is_read_as_hosts_and_editors_save_it() {
    let text = "\u{feff}// Ours.\r\n{\"servers\": {/* 一 */ \"GitHub\": {\"type\": \"http\", \"url\": \"https://a.example//mcp,]\", \"x\": [1,],},\r\n\
        \"my.server\": {\"command\": \"x\", \"args\": [8, true], \"env\": {\"A\": 1, \"B\": null}},\r\n\
        \"地图\": {\"serverUrl\": \"https://b.example\"}, \"off\": {\"disabled\": true},\r\n\
        \"old\": {\"type\": \"sse\", \"url\": \"https://c.example/sse\"}, // Left out.\r\n}}";
    let config = Config::parse(text).unwrap();
    let servers = config.servers().unwrap();
    assert_eq!(Vec::from_iter(servers.iter().map(|it| &it.name.as_str()[..4])), ["gith", "my-s", "mcp-"]);
    assert!(matches!(&servers[0].address, Address::Http(it) if it.url.path() == "//mcp,]"));
    assert!(
        matches!(&servers[1].address, Address::Stdio(it) if it.args == ["8", "true"] && it.env.len() == 1)
    );
    for name in ["GitHub", "github", "my.server", "地图", servers[2].name.as_str()] {
        assert!(config.server(name).is_ok(), "{name}");
    }
    assert!(config.server("old").err().unwrap().contains("streamable HTTP"));
    assert!(config.server("off").err().unwrap().contains("it has GitHub, my.server"));
}

#[test]
fn variables_are_expanded_and_other_dollars_are_kept() {
    let args = r#"["${PASSED}/${env:PASSED}", "${UNSET:-a b}", "$1 ${#x} ${"]"#;
    let server = config(&format!(r#""s": {{"command": "x", "args": {args}}}"#)).server("s").unwrap();
    let Address::Stdio(program) = &server.address else { panic!("not a program") };
    assert_eq!(program.args, [&format!("{TOKEN}/{TOKEN}"), "a b", "$1 ${#x} ${"]);
    assert_eq!(server.redactor.quote(TOKEN), "[secret PASSED]");
}

#[test]
fn an_error_names_the_server_and_the_remedy_and_quotes_no_value() {
    for (keys, words) in [
        (r#"{"command": "x", "args": "hunter2"}"#, "must be a list"),
        (r#"{"command": "x", "env": ["K=hunter2"]}"#, "must be a map"),
        (r#"{"command": "x", "env": {"K": ["hunter2"]}}"#, "not text"),
        (r#"{"command": "x", "env": {"K": "hunter2${UNSET}"}}"#, "the variable UNSET"),
        (r#"{"command": "x", "env": {"K": "${SKILLET_NATS}"}}"#, "Skillet's own"),
        (r#"{"command": "x", "cwd": "/hunter2"}"#, "not a folder"),
        (r#"{"command": "x", "url": "https://a.example/hunter2"}"#, "either"),
        (r#"{"url": "a.example/hunter2"}"#, "whole URL"),
        (r#"{"url": "https://me:hunter2@a.example"}"#, "`Authorization` header"),
        (r#"{"url": "https://a.example", "headers": {"K": "hunter2\nx"}}"#, "one line"),
        (r#"{"url": "https://a.example", "headers": {"K: hunter2": ""}}"#, "header's name"),
        (r#""hunter2""#, "add a `command`"),
    ] {
        let error = config(&format!(r#""s": {keys}"#)).servers().err().unwrap();
        assert!(error.contains("`s`") && error.contains(words) && !error.contains("hunter2"), "{error}");
    }
    for (text, words) in [
        ("{\n\"a\": hunter2}", "line 2"),
        ("[\"hunter2\"]", "mcpServers"),
        (r#"{"mcpServers": {"A": {}, "a": {}}}"#, "rename one"),
    ] {
        let error = Config::parse(text).err().unwrap();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn secrets_are_redacted_and_plain_settings_are_not() {
    let keys = r#""s": {"command": "x",
        "args": ["@makers/server-of-many-things", "--api-key", "from-a-flag", "postgres://app:p%40ssw0rd@db.example/shop"],
        "env": {"PGPASSWORD": "hunter2", "AUTH": "Bearer abcd1234", "ODD": "a-long-random-looking-value",
            "HOOK": "https://hooks.example/services/T0123456789abcdefgh?token=in-a-query",
            "HEADERS": "{\"Authorization\": \"Bearer ntn_0123456789abcdef\"}",
            "USE_AUTH": "true", "STORE": "/var/lib/some/long/folder", "KEY_FILE": "/run/key.pem", "MAX_TOKENS": "4096",
            "PROJECT_KEY": "SHOP", "NODE_ENV": "production", "USER_EMAIL": "someone@company.example"}}"#;
    let server = config(keys).server("s").unwrap();
    let secret = "from-a-flag p@ssw0rd hunter2 abcd1234 a-long-random-looking-value T0123456789abcdefgh in-a-query \
        ntn_0123456789abcdef";
    for value in secret.split(' ') {
        assert!(server.redactor.quote(value).starts_with("[secret "), "{value}");
    }
    let plain = "@makers/server-of-many-things db.example/shop https://hooks.example/services Authorization true \
        /var/lib/some/long/folder/a.txt /run/key.pem 4096 SHOP-12 production someone@company.example";
    assert_eq!(server.redactor.quote(plain), plain);
}
