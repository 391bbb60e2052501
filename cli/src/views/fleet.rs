//! Pools, dead letters and injected faults.

use serde_json::json;
use skillet_proto::v1::{DeadLetter, Fault, Pool};

use super::format::{array, cells, clock, listing, millis, optional, time};
use crate::report::Report;

pub fn pools(pools: &[Pool]) -> Report {
    let fields = |pool: &Pool| json!({"name": pool.name, "workers": pool.workers, "jobs": pool.jobs, "oldest_job_at": time(pool.oldest_job_at)});
    let rows = pools.iter().map(|it| cells([&it.name, &it.workers, &it.jobs, &clock(it.oldest_job_at)]));
    let text = listing(["POOL", "WORKERS", "JOBS", "OLDEST"], rows);
    let text = text.unwrap_or("No pool has a skill or a worker yet.".into());
    Report::done(json!({"pools": array(pools, fields)}), text)
}

pub fn dead_letters(letters: &[DeadLetter], more: bool) -> Report {
    let fields = |letter: &DeadLetter| {
        json!({
            "dead_letter_id": letter.dead_letter_id,
            "at": time(letter.at),
            "pool": letter.pool,
            "cause": letter.cause,
            "detail": letter.detail,
            "invocation_id": optional(&letter.invocation_id),
            "payload": optional(&letter.payload),
        })
    };
    let mut lines = Vec::new();
    for DeadLetter { dead_letter_id, at, pool, cause, detail, invocation_id, payload } in letters {
        lines.push(format!("{dead_letter_id}  {}  {cause} in pool {pool}", clock(*at)));
        lines.push(format!("  {}", detail.replace('\n', " ")));
        lines.extend(optional(payload).map(|payload| format!("  the job: {payload:?}")));
        lines.extend(optional(invocation_id).map(|id| format!("  its call: skillet get {id}")));
    }
    lines.extend(letters.is_empty().then(|| "There are no dead letters.".into()));
    lines.extend(more.then(|| "There is more; raise --limit.".into()));
    Report::done(json!({"dead_letters": array(letters, fields), "more": more}), lines.join("\n"))
}

pub fn faults(faults: &[Fault], ended: &[String], injected: Option<&str>) -> Report {
    let mut fields = Vec::new();
    let mut rows = Vec::new();
    for Fault { fault_id, rule, by, ends_at, .. } in faults {
        let rule = rule.clone().unwrap_or_default();
        let kind = rule.r#type().as_str_name().trim_start_matches("FAULT_TYPE_").to_lowercase();
        fields.push(json!({
            "fault_id": fault_id,
            "type": kind,
            "skill": optional(&rule.skill),
            "pool": optional(&rule.pool),
            "caller": optional(&rule.caller),
            "share": rule.share,
            "attempts": (rule.attempts > 0).then_some(rule.attempts),
            "delay_ms": rule.delay.map(millis),
            "status": (rule.status > 0).then_some(rule.status),
            "reads": rule.reads,
            "by": by,
            "ends_at": time(*ends_at),
        }));
        rows.push(cells([fault_id, &kind, &rule.skill, &rule.pool, &rule.caller, by, &clock(*ends_at)]));
    }
    let mut lines: Vec<String> = ended.iter().map(|id| format!("ended {id}")).collect();
    lines.extend(injected.map(|id| format!("injected {id}")));
    let active = listing(["ID", "TYPE", "SKILL", "POOL", "CALLER", "BY", "ENDS"], rows.into_iter());
    lines.push(active.unwrap_or("No fault is active.".into()));
    Report::done(json!({"faults": fields, "ended": ended, "injected": injected}), lines.join("\n"))
}
