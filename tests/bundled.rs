//! The bundled skills, run in the sandbox.

use crate::support::*;

fn run_to(status: i32, skill: &str, arguments: Value) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, arguments.to_string()).unwrap();
    let arguments = format!("@{}", text(file.path()));
    Output::of(&mut skillet(&[
        "invoke",
        skill,
        "--json",
        "--skills",
        guests::bundled(),
        "--args",
        &arguments,
    ]))
    .json(status)
}

fn run(skill: &str, arguments: Value) -> Value {
    run_to(0, skill, arguments)["output"].take()
}

/// Returns made-up credentials. They are assembled at run time so that secret scanners do not flag this file.
fn config_with_secrets() -> String {
    let (aws, github, key) =
        (["AKIA", "Q7ZT4RM2XW9PL3CD"].concat(), ["ghp_", &"a1B2".repeat(9)].concat(), "PRIVATE KEY-----");
    format!(
        "# 配置\nkey = {aws}\nGITHUB_TOKEN={github}\nurl: postgres://app:s3cr3t-pw@db/app\n数据库密码：Tr0ub4dor\n\
         -----BEGIN RSA {key}\nMIIBOgIBAAJBAKj34GkxFhD90vcN\n-----END RSA {key}\n\
         password = os.environ[\"PASSWORD\"]\napi_key: ${{API_KEY}}\ntoken = read_token()\npassword: \"changeme\"\nmax_token = 4096\n"
    )
}

#[test]
fn scan_secrets_finds_real_values_and_never_repeats_them() {
    for text in [config_with_secrets(), config_with_secrets().replace('\n', "\r\n")] {
        let result = run_to(0, "scan_secrets", json!({"text": text, "path": ".env"}));
        let expected = [
            "aws_access_key | .env:2 | 7",
            "github_token | .env:3 | 14",
            "url_password | .env:4 | 21",
            "password | .env:5 | 7",
            "private_key | .env:6 | 1",
        ];
        assert_eq!(lines(&result["output"]["findings"], &["rule", "location", "column"]), expected);
        assert!(
            ["Q7ZT4", "a1B2", "s3cr3t", "Tr0ub", "MIIB"]
                .iter()
                .all(|part| !result.to_string().contains(part)),
            "{result}"
        );
    }
    assert_eq!(
        run_to(0, "scan_secrets", json!({"text": "Keep your password secret."}))["summary"],
        "No secrets found."
    );
}

#[test]
fn text_redact_hides_only_values_that_pass_validation() {
    let redact = |arguments| run("text_redact", arguments)["text"].take();
    let english = "Ann (ann@example.com, +44 20 7946 0958) paid Annex with 4111 1111 1111 1111 from 192.0.2.7 and 2001:db8::1. \
                   Order 4111111111111112, v1.2.3.4.5, on 2026-03-01 12:30:45. Mail ANN@example.com or bo@example.org, GB82 WEST 1234 5698 7654 32.";
    let hidden = "[TERM_1] ([EMAIL_1], [PHONE_1]) paid Annex with [CARD_1] from [IP_1] and [IP_2]. \
                  Order 4111111111111112, v1.2.3.4.5, on 2026-03-01 12:30:45. Mail [EMAIL_1] or [EMAIL_2], [IBAN_1].";
    assert_eq!(redact(json!({"text": english, "terms": ["ann"]})), hidden);
    let chinese =
        "张三的手机是13800138000，即１３８００１３８０００；身份证11010519491231002X，座机010-12345678。";
    assert_eq!(
        redact(json!({"text": chinese, "terms": ["张三"]})),
        "[TERM_1]的手机是[PHONE_1]，即[PHONE_1]；身份证[ID_1]，座机[PHONE_2]。"
    );
    assert_eq!(
        redact(json!({"text": "a@b.co 13800138000", "kinds": ["email"], "style": "mask"})),
        "****** 13800138000"
    );
    assert_eq!(run("text_redact", json!({"text": config_with_secrets()}))["counts"], json!({"secret": 5}));
}

#[test]
fn report_draft_orders_findings_and_keeps_text_as_text() {
    let findings = json!([
        {"title": "a | b\n# c", "severity": "low", "recommendation": "Fix it"},
        {"title": "<b>[x](y)", "severity": "Critical", "location": "app_main.rs:3", "recommendation": "Fix it"},
    ]);
    let sections = json!([{"heading": "Costs", "body": "# no heading", "rows": [{"item": "disk"}, {"item": "cpu", "share": 2}]}]);
    let expected = "# Review\n\n## Summary\n\n2 findings: 1 critical, 1 low.\n\n## Findings\n\n\
        | No. | Severity | Finding | Location | Detail |\n| --- | --- | --- | --- | --- |\n\
        | 1 | critical | \\<b\\>\\[x\\](y) | app_main.rs:3 |  |\n| 2 | low | a \\| b # c |  |  |\n\n\
        ## Costs\n\n\\# no heading\n\n| item | share |\n| --- | --- |\n| disk |  |\n| cpu | 2 |\n\n## Next steps\n\n1. Fix it (1, 2)\n";
    assert_eq!(
        run("report_draft", json!({"title": "Review", "findings": findings, "sections": sections}))["markdown"],
        expected
    );

    let scanned = run("scan_secrets", json!({"text": config_with_secrets()}));
    let report = run("report_draft", json!({"title": "安全审计", "findings": scanned["findings"]}));
    assert_eq!(report["overview"], "共 5 项：严重 2 项，高 2 项，中 1 项。");
}

#[test]
fn log_error_rank_counts_server_errors_by_endpoint() {
    let log = std::fs::read_to_string(repository().join("examples/access.log")).unwrap();
    let fields = ["method", "path", "errors", "requests", "error_rate"];
    for log in [log.clone(), log.replace('\n', "\r"), format!("\u{feff}{}\r\n", log.replace('\n', "\r\n"))] {
        let output = run("log_error_rank", json!({"log": log}));
        let expected = [
            "POST | /api/checkout | 4 | 5 | 0.8",
            "GET | /api/orders/:id | 2 | 5 | 0.4",
            "GET | /api/search | 1 | 3 | 0.3333",
        ];
        assert_eq!(
            (lines(&output["endpoints"], &fields), &output["skipped_lines"]),
            (expected.map(String::from).into(), &json!(0))
        );
    }
    let mixed = "{\"request\": \"GET /a/1 HTTP/2.0\", \"status\": \"500\"}\nnot a request\n\
                 host ::1 - - [x] \"GET http://h/a/1?b HTTP/1.0\" 503 5\n::1 - - [x] \"GET /b HTTP/1.1\" 200 500 \"GET /c\" 500\n";
    let result = run_to(0, "log_error_rank", json!({"log": mixed, "group_ids": false}));
    assert_eq!(
        result["summary"],
        "2 of 3 requests failed with 5xx. Most: GET /a/1, 2 of 2. Lines not read: 1, from line 2."
    );
    let problem = &run_to(1, "log_error_rank", json!({"log": "/var/log/nginx/access.log"}))["problem"];
    assert!(
        problem["code"] == "PARAM_INVALID" && problem["fix"].as_str().unwrap().contains("not a path"),
        "{problem}"
    );
}

#[test]
fn text_summarize_picks_the_central_sentences_in_order() {
    let english = "# News\n\nThe city will build a new tram line to the\nairport. Dr. Lee brought cake. \
                   The tram line will cost the city 2.5 million, and reach the airport in spring. It was sunny.";
    let output = run("text_summarize", json!({"text": english, "max_sentences": 2}));
    let expected = "The city will build a new tram line to the airport. The tram line will cost the city 2.5 million, and reach the airport in spring.";
    assert_eq!((&output["summary"], &output["total_sentences"]), (&json!(expected), &json!(4)));
    let chinese = "今天天气不错。公司发布了新款电池，电池续航提升一倍。午饭吃了面条。新款电池下月量产。续航测试由公司完成。";
    assert_eq!(
        run("text_summarize", json!({"text": chinese, "max_sentences": 1}))["summary"],
        "公司发布了新款电池，电池续航提升一倍。"
    );
    assert_eq!(run_to(1, "text_summarize", json!({"text": " … "}))["problem"]["code"], "PARAM_INVALID");
}

#[test]
fn meeting_action_items_finds_tasks_owners_and_dates() {
    let read = |notes: &str| {
        let output = run("meeting_action_items", json!({"notes": notes}));
        (lines(&output["action_items"], &["owner", "due", "task"]), lines(&output["decisions"], &["text"]))
    };
    let english = "Ana: The build is green. I'll send the notes by Friday.\nBen: It will rain. I will not attend.\n\
                   Cy will fix the login bug tomorrow, and Di will review it.\nWe decided to ship in May.\n\n\
                   ## Action items\n- Renew the certificate (Eve)\n- [x] Book the room\n\nThanks, everyone.";
    let (tasks, decisions) = read(english);
    let expected = [
        "Ana | Friday | I'll send the notes by Friday.",
        "Cy | tomorrow | Cy will fix the login bug tomorrow",
        "Di | null | Di will review it.",
        "Eve | null | Renew the certificate (Eve)",
    ];
    assert_eq!(
        (tasks, decisions),
        (expected.map(String::from).into(), vec!["We decided to ship in May.".into()])
    );
    assert_eq!(read(&english.replace('\n', "\r\n")), read(english));

    let (tasks, decisions) = read(
        "时间：周一上午\n张伟负责接口联调，周五前完成，李娜负责测试。\n王芳：我来整理文档。上周已经完成了迁移。\n会议决定下月发布。\n待办：续费域名",
    );
    let expected = [
        "张伟 | 周五前 | 张伟负责接口联调，周五前完成",
        "李娜 | null | 李娜负责测试。",
        "王芳 | null | 我来整理文档。",
        "null | null | 续费域名",
    ];
    assert_eq!((tasks, decisions), (expected.map(String::from).into(), vec!["会议决定下月发布。".into()]));
}

#[test]
fn the_largest_arguments_stay_within_each_skills_limits() {
    let filled = |line: &str| line.repeat(500_000 / json!(line).to_string().len());
    let prose = filled(
        "Ana will email bo@example.com about token = a1b2c3d4e5 by Friday. 张伟负责联系13800138000，明天完成。\n",
    );
    let findings = vec![json!({"title": "t", "severity": "low", "recommendation": "r"}); 9000];
    for (skill, arguments, count) in [
        ("scan_secrets", json!({"text": prose}), "count"),
        ("text_redact", json!({"text": prose, "terms": ["Ana"]}), "count"),
        ("text_summarize", json!({"text": prose, "max_sentences": 20}), "total_sentences"),
        (
            "log_error_rank",
            json!({"log": filled("::1 - - [x] \"GET /a/1 HTTP/1.1\" 500 0\n")}),
            "server_errors",
        ),
    ] {
        assert!(run(skill, arguments)[count].as_u64().unwrap() > 4000, "{skill}");
    }
    assert!(
        run("meeting_action_items", json!({"notes": prose}))["action_items"].as_array().unwrap().len() > 4000
    );
    assert_eq!(
        run("report_draft", json!({"title": "t", "findings": findings}))["overview"],
        "9000 findings: 9000 low."
    );
}

#[test]
fn secrets_and_phones_are_found_in_their_everyday_settings() {
    let leaks = [
        "DB_PASSWORD=correcthorsebattery",
        "Server=db;User Id=sa;Pwd=My$ecret1;",
        "define('DB_PASSWORD', 'wp9Xk2!mz');",
        "<password>Tr0ub4dor3</password>",
        "ENV API_TOKEN a8Fk29dLq0Zx7Vb1Nc4R",
        "mysql -u root -pS3cretPass9",
        "curl -u admin:Passw0rd99 localhost",
        "my password is hunter2xyz!",
    ];
    let harmless = "\nThe password is required.\nmysql --port 3306\nDB_PASSWORD=$PASSWORD";
    let found = run("scan_secrets", json!({"text": leaks.join("\n") + harmless}));
    assert_eq!(lines(&found["findings"], &["line"]).concat(), "12345678");
    let phones = "Phone: 4155550134, 电话：(0755)88886666，（010）12345678，order 4155550199";
    assert_eq!(
        run("text_redact", json!({"text": phones}))["text"],
        "Phone: [PHONE_1], 电话：[PHONE_2]，[PHONE_3]，order 4155550199"
    );
}

#[test]
fn notes_and_letters_are_read_in_their_everyday_forms() {
    let notes = "会议决定：发布推迟到五月。\n王强：我明天把报告发给大家。\nRevenue will probably drop. Priya will be on vacation.\n\
                 Action items:\n（2）@刘洋 预订会议室\n- Fix login - Tom - March 15\n\n\
                 | Task | Owner | Due |\n|---|---|---|\n| Update pricing | Mike | 2026-03-30 |";
    let output = run("meeting_action_items", json!({"notes": notes}));
    assert_eq!(
        lines(&output["action_items"], &["owner", "due"]),
        ["王强 | 明天", "刘洋 | null", "Tom | March 15", "Mike | 2026-03-30"]
    );
    assert_eq!(lines(&output["decisions"], &["text"]), ["发布推迟到五月。"]);

    let letter =
        "各位同事：\n大家好！\n公司从4月起实行新的报销制度。所有报销须通过新系统提交。\n谢谢！\n财务部";
    let summary = &run("text_summarize", json!({"text": letter, "max_sentences": 2}))["summary"];
    assert_eq!(summary, "公司从4月起实行新的报销制度。所有报销须通过新系统提交。");
    let stray = json!({"title": "t", "findings": [{"title": "x", "description": "would be lost"}]});
    assert_eq!(run_to(1, "report_draft", stray)["problem"]["code"], "PARAM_INVALID");
}
