//! An imported tool is called only while it has the definition that was imported.

use super::*;

impl Tools {
    /// Imports the tools, and returns the folder of `do`.
    #[track_caller]
    fn import(&self) -> String {
        let out = format!("{}/imported", self.folder.root());
        let added =
            Output::of(skillet(&["add", "mcp", "My.Tools", "--out", &out, "--json"]).args(self.grant()))
                .json(0);
        assert_eq!(added["grants"], json!([self.grant().join(" ")]));
        let folders = lines(&added["skills"], &["folder"]);
        assert_eq!(folders.len(), 2, "{added}");
        folders.into_iter().find(|folder| folder.ends_with("do")).unwrap()
    }
}

#[tokio::test]
async fn a_changed_tool_is_refused_until_it_is_imported_again() {
    // Only the first two servers announce the change, and the third is caught when its listing expires.
    for mode in ["stdio", "sse", "json"] {
        let tools = Tools::new(mode).await;
        let Deployed { api, .. } = &tools.deploy().await;
        let published = api.force_publish(&tools.import());
        assert_eq!(published.status, 0, "{published:?}");
        let skill = tools.import().rsplit('/').next().unwrap().to_owned();
        let listings = tools.received("tools/list").len();
        for _ in 0..6 {
            api.invoke(asks(&skill, "")).await.output();
        }
        assert!(tools.received("tools/list").len() - listings < 6, "two pages are not listed for each call");

        api.invoke(asks(&skill, "change")).await.output();
        if mode == "json" {
            until("the change is noticed", async || api.invoke(asks(&skill, "")).await.problem).await;
        }
        let refused = api.invoke(asks(&skill, "refused")).await;
        assert_failed(&refused, "TOOL_CHANGED", "has changed its tool `do`");
        assert!(
            refused.problem().fix.contains("skillet add mcp my-tools")
                && tools.calls_to("refused").is_empty()
        );

        api.force_publish(&tools.import()).json(0);
        until("the new version is live", async || {
            api.invoke(asks(&skill, "")).await.problem.is_none().then_some(())
        })
        .await;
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
