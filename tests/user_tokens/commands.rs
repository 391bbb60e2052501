//! `--credential` with no server, and credentials in a skill's cases.

use super::*;

#[test]
fn a_token_file_is_read_however_it_was_saved_and_a_bad_flag_is_not_quoted() {
    let server = Upstream::start(|received, _| echo(200, received));
    let skills = SkillDir::with(&[("api", &acts_for_a_user(&server, ""))]);
    let from_file = format!("user=@{}/token", skills.root());
    let run = |status, flag: &str| {
        skills.run(
            status,
            "api",
            json!({"path": "me"}),
            &[&server.grant()[..], &["--subject", "dana", "--credential", flag]].concat(),
        )
    };
    let utf16 = Vec::from_iter(format!("\u{feff}{FIRST}\r\n").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [format!("{FIRST}\n").into_bytes(), format!("\u{feff}{FIRST}\r\n").into_bytes(), utf16] {
        skills.write("token", saved);
        assert_eq!(run(0, &from_file)["output"]["body"]["you sent"], "Bearer [secret user]");
    }
    assert_eq!(tokens_at(&server, "/"), [FIRST; 3]);

    skills.write("token", format!("{FIRST}\n{FRESH}"));
    for (flag, words) in [
        (from_file.as_str(), "Put only the token in the file"),
        (&format!("user={FIRST}"), "Write NAME=@FILE"),
        (FIRST, "Write NAME=@FILE"),
        ("user=@no-such-file", "cannot be read"),
    ] {
        let refused = run(1, flag);
        assert_problem(&refused, "REQUEST_INVALID", words);
        assert!(!refused.to_string().contains(MARK), "{refused}");
    }
    assert_problem(&skills.run(1, "api", json!({}), &[]), "CREDENTIAL_MISSING", "--credential user=@FILE");
}

#[test]
fn a_token_is_redacted_from_a_step_that_did_not_send_it() {
    let server = Upstream::start(|_, _| Reply::json(200, json!({"last": FIRST})));
    let step = format!("{{name: log, type: http, config: {{url: '{}/log'}}}}", server.url);
    let skills = SkillDir::with(&[("api", &with_steps(&server, &step, ""))]);
    skills.write("token", FIRST);
    let flag = format!("user=@{}/token", skills.root());
    let mut invoke = skillet(&["invoke", "api", "--json", "--skills", skills.root(), "--credential", &flag]);
    assert_eq!(
        Output::of(invoke.args(server.grant()).args(["--subject", "dana"])).json(0)["output"]["body"]["last"],
        "[secret user]"
    );
    assert_eq!(tokens_at(&server, "/"), [""]);
}

#[test]
fn a_case_gets_a_default_token_or_its_own_and_a_real_case_gets_the_flags() {
    let server = Upstream::start(|_, _| Reply::Status(200));
    let skills = SkillDir::with(&[("api", &acts_for_a_user(&server, ""))]);
    let scripted = |name: &str, given: &str, token: &str| {
        let given = format!("{{http: [{{url: '{}/me'}}], {given}}}", server.url);
        let that = format!("requests[0].headers.authorization == 'Bearer {token}'");
        format!("- {{name: {name}, arguments: {{path: me}}, given: {given}, expect: {{that: \"{that}\"}}}}\n")
    };
    let real = "- {name: real, real: true, arguments: {path: real}, expect: {state: succeeded}}\n";
    let cases =
        [scripted("default", "", "token-for-a-test"), scripted("own", "credentials: {user: danas}", "danas")];
    skills.write("api/cases.yaml", format!("cases:\n{}{real}", cases.concat()));
    skills.write("token", FIRST);
    let test = |flags: &[&str]| {
        Output::of(
            skillet(&["test", skills.root(), "--no-hostile", "--json"]).args(server.grant()).args(flags),
        )
    };
    assert!(test(&[]).json(0).to_string().contains("needs --credential user=@FILE"));
    test(&["--credential", &format!("user=@{}/token", skills.root())]).json(0);
    assert_eq!(tokens_at(&server, "/"), [FIRST]);

    skills.write(
        "api/cases.yaml",
        format!("cases:\n{}", scripted("misspelt", "credentials: {usr: danas}", "danas")),
    );
    assert!(test(&[]).json(1).to_string().contains("`given.credentials` has `usr`"));
}
