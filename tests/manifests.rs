//! Steps that can never succeed. `check` finds them where it can, and a denial at run time is reported as a denial.

use crate::support::{guests::*, *};

#[test]
fn check_finds_a_step_that_its_skill_would_always_refuse() {
    let callee =
        "dependencies: {secrets: [KEY]}\ninput_schema: {dry_run: boolean, mode: {enum: [fast, slow]}}";
    let check = |pool: &str, arguments: &str, status| {
        let step = format!("{{name: it, type: skill, config: {{skill: callee, arguments: {arguments}}}}}");
        let skill_dir = SkillDir::with(&[
            ("callee", callee),
            ("caller", &format!("pool: {pool}\nexecution: {{steps: [{step}]}}")),
        ]);
        Output::of(&mut skillet(&["check", skill_dir.root(), "--json"])).json(status)
    };
    check("default", "{dry_run: 'true', mode: {{ input.mode }}}", 0);
    for (pool, arguments, said) in [
        ("default", "{dryRun: {{ input.dry }}}", "Rename `dryRun` to `dry_run`"),
        ("default", "{mode: quick}", "`mode`: \"quick\" is not one of"),
        ("other", "{}", "list it under `dependencies` here too"),
    ] {
        assert_problem(&check(pool, arguments, 1), "PACKAGE_INVALID", said);
    }
}

#[test]
fn a_denial_is_not_retried_and_a_wrong_database_is_not_degraded() {
    let query = "dependencies: {databases: [shop]}\nexecution: {steps: [{name: ask, type: database_query, \
                 config: {conn_ref: {{ input.db }}, query: {{ input.sql }}}}]}\n\
                 fallback: [{type: retry, on_error: [database_query]}";
    let skill_dir = SkillDir::with(&[
        ("retrying", &format!("{query}]")),
        ("degrading", &format!("{query}, {{type: degrade, action: sample}}]")),
        ("sample", ""),
    ]);
    skill_dir.write("shop.db", "");
    let grant = ["--database", &format!("shop=sqlite:{}/shop.db", skill_dir.root())];
    for (skill, db, sql) in [("retrying", "shop", "create table t (a)"), ("degrading", "other", "select 1")] {
        let call = skill_dir.run(1, skill, json!({"db": db, "sql": sql}), &grant);
        assert_eq!(line(&call, &["state", "attempts"]), "failed | 1", "{call}");
        assert_eq!(call["problem"]["code"], "CAPABILITY_DENIED");
    }
}
