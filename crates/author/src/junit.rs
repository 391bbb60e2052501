//! Writes test results as JUnit XML.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::{CaseResult, Status, Suite};

pub fn junit<'a>(suites: impl IntoIterator<Item = &'a Suite>) -> anyhow::Result<String> {
    let mut report = Report::new("skillet");
    for suite in suites {
        let mut written = TestSuite::new(format!("{}@{}", suite.name, suite.version));
        written.add_test_cases(suite.cases.iter().map(|case| test_case(&suite.name, case)));
        written.set_time(suite.cases.iter().flat_map(|case| &case.seen).map(|seen| seen.time).sum());
        report.add_test_suite(written);
    }
    Ok(report.to_string()?)
}

fn test_case(skill: &str, case: &CaseResult) -> TestCase {
    let (mut status, message) = match &case.status {
        Status::Passed => (TestCaseStatus::success(), String::new()),
        Status::Failed(differences) => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), differences.join("; "))
        }
        Status::Skipped(why) => (TestCaseStatus::skipped(), why.clone()),
    };
    status.set_message(message);
    let mut written = TestCase::new(&case.name, status);
    written.set_classname(format!("{skill}.{}", case.tier.as_str()));
    if let Some(seen) = &case.seen {
        written.set_time(seen.time);
        if !seen.logs.is_empty() {
            written.set_system_err(&seen.logs);
        }
    }
    written
}
