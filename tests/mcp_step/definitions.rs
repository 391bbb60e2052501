//! An imported tool is called only while it has the definition that was imported.

use super::*;

impl Tools {
    /// Imports and publishes the tools: `peek`, which only reads, and `do`, which is on the second page.
    #[track_caller]
    fn import(&self, api: &Api) {
        let out = format!("{}/imported", self.folder.root());
        let mut add = skillet(&["add", "mcp", "My.Tools", "--out", &out, "--json"]);
        let added = Output::of(add.args(self.grant())).json(0);
        assert_eq!(added["grants"], json!([self.grant().join(" ")]));
        assert_eq!(lines(&added["skills"], &["name", "effects"]), ["peek | none", "do | irreversible"]);
        api.force_publish(&out).json(0);
    }

    async fn assert_refuses(&self, api: &Api, skill: &str) {
        let refused = api.invoke(asks(skill, "refused")).await;
        assert_failed(&refused, "TOOL_CHANGED", &format!("has changed its tool `{skill}`"));
        assert!(
            refused.problem().fix.contains("skillet add mcp my-tools") && self.calls_to("refused").is_empty()
        );
    }
}

#[tokio::test]
async fn a_tool_that_changes_in_silence_is_refused_until_it_is_imported_again() {
    let tools = Tools::new("json").await;
    let Deployed { api, .. } = &tools.deploy().await;
    tools.import(api);
    api.invoke(asks("do", "")).await.output();
    tools.folder.write("changed", "");
    tools.assert_refuses(api, "do").await;
    fs::remove_file(tools.config.with_file_name("changed")).unwrap();
    api.invoke(asks("do", "")).await.output();

    tools.folder.write("changed", "");
    until("a read notices the change", async || api.invoke(asks("peek", "")).await.problem).await;
    tools.assert_refuses(api, "peek").await;
    tools.import(api);
    until("the new version is live", async || {
        api.invoke(asks("do", "")).await.problem.is_none().then_some(())
    })
    .await;
}

#[tokio::test]
async fn reads_share_a_listing_until_the_server_announces_a_change() {
    for mode in ["stdio", "sse"] {
        let tools = Tools::new(mode).await;
        let Deployed { api, .. } = &tools.deploy().await;
        tools.import(api);
        until("a call needs no listing", async || {
            let listings = tools.received("tools/list").len();
            api.invoke(asks("peek", "")).await.output();
            (tools.received("tools/list").len() == listings).then_some(())
        })
        .await;
        api.invoke(asks("peek", "change")).await.output();
        tools.assert_refuses(api, "peek").await;
    }
}

#[tokio::test]
async fn a_tool_that_the_server_lacks_is_refused() {
    let tools = Tools::new("stdio").await;
    let skills = SkillDir::with(&[("typo", &calls_do("", "").replace("tool: do", "tool: peak"))]);
    assert_problem(
        &skills.run(1, "typo", json!({}), &tools.grant()),
        "TOOL_CHANGED",
        "no tool `peak` (it has peek)",
    );
    assert!(tools.received("tools/call").is_empty());
}
