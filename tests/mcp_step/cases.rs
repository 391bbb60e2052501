//! A skill's cases script its calls.

use super::*;

const CASES: &str = "
cases:
  - name: returns the result for its arguments
    arguments: {what: b}
    given: {mcp: [{tool: do, arguments: {what: a}, result: first}, {server: my-tools, tool: do, result: {n: 2}}]}
    expect: {output: {n: 2}, that: [\"requests[0].tool == 'do'\", \"requests[0].arguments.what == 'b'\"]}
  - name: retries a timeout under the same key
    given: {mcp: [{tool: do, error: timeout, times: 1}, {tool: do, result: done}]}
    expect: {output: done, that: ['requests[0].idempotency_key == requests[1].idempotency_key']}
  - name: quotes the tool
    given: {mcp: [{tool: do, tool_error: No such order.}]}
    expect: {problem: TOOL_ERROR, message: No such order.}
";

#[tokio::test]
async fn cases_script_results_errors_and_timeouts_and_start_no_server() {
    let tools = Tools::new("stdio").await;
    let skills = SkillDir::with(&[("put", &calls_do("effects: idempotent\nfallback: [{type: retry}]", ""))]);
    let test = |cases: &str| {
        skills.write("put/cases.yaml", cases);
        Output::of(skillet(&["test", "--json", skills.root()]).args(tools.grant()))
    };
    let passed = test(CASES);
    assert!(passed.status == 0 && passed.stdout.contains("the tool `do` dies every time"), "{passed:?}");
    let unscripted = test("cases: [{name: forgets, expect: {output: done}}]");
    assert!(
        unscripted.status == 1 && unscripted.stdout.contains("`given.mcp` has no reply"),
        "{unscripted:?}"
    );
    assert!(tools.received("start").is_empty());

    assert_eq!(test("cases: [{name: real, real: true, expect: {that: ['output.pid > 0']}}]").status, 0);
    assert_eq!((tools.received("start").len(), tools.running()), (1, vec![]));
}
