//! Pools, dead letters and injected faults.

use serde_json::{Value, json};
use skillet_proto::v1::{DeadLetter, Fault, Pool};

use super::format::{clock, millis, optional, table, time};
use crate::report::Report;

pub fn pools(pools: &[Pool]) -> Report {
    let fields = |pool: &Pool| json!({"name": pool.name, "workers": pool.workers, "jobs": pool.jobs, "oldest_job_at": time(pool.oldest_job_at)});
    let rows = pools.iter().map(|pool| {
        [pool.name.clone(), pool.workers.to_string(), pool.jobs.to_string(), clock(pool.oldest_job_at)]
    });
    let text = if pools.is_empty() {
        "No pool has a skill or a worker yet.".into()
    } else {
        table(["POOL", "WORKERS", "JOBS", "OLDEST"], rows)
    };
    Report::done(json!({"pools": pools.iter().map(fields).collect::<Value>()}), text)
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
    for letter in letters {
        lines.push(format!(
            "{}  {}  {} in pool {}",
            letter.dead_letter_id,
            clock(letter.at),
            letter.cause,
            letter.pool
        ));
        lines.push(format!("  {}", letter.detail.replace('\n', " ")));
        lines.extend(optional(&letter.payload).map(|payload| format!("  the job: {payload:?}")));
        lines.extend(optional(&letter.invocation_id).map(|id| format!("  its call: skillet get {id}")));
    }
    lines.extend(letters.is_empty().then(|| "There are no dead letters.".into()));
    lines.extend(more.then(|| "There is more; raise --limit.".into()));
    Report::done(
        json!({"dead_letters": letters.iter().map(fields).collect::<Value>(), "more": more}),
        lines.join("\n"),
    )
}

pub fn faults(faults: &[Fault], ended: &[String]) -> Report {
    let mut fields = Vec::new();
    let mut rows = Vec::new();
    for fault in faults {
        let rule = fault.rule.clone().unwrap_or_default();
        let kind = rule.r#type().as_str_name().trim_start_matches("FAULT_TYPE_").to_lowercase();
        fields.push(json!({
            "fault_id": fault.fault_id,
            "type": kind,
            "skill": optional(&rule.skill),
            "pool": optional(&rule.pool),
            "caller": optional(&rule.caller),
            "share": rule.share,
            "attempts": (rule.attempts > 0).then_some(rule.attempts),
            "delay_ms": rule.delay.map(|delay| millis(Some(delay))),
            "status": (rule.status > 0).then_some(rule.status),
            "by": fault.by,
            "ends_at": time(fault.ends_at),
        }));
        rows.push([
            fault.fault_id.clone(),
            kind,
            rule.skill,
            rule.pool,
            rule.caller,
            fault.by.clone(),
            clock(fault.ends_at),
        ]);
    }
    let mut lines: Vec<String> = ended.iter().map(|id| format!("ended {id}")).collect();
    lines.push(match faults {
        [] => "No fault is active.".into(),
        _ => table(["ID", "TYPE", "SKILL", "POOL", "CALLER", "BY", "ENDS"], rows),
    });
    Report::done(json!({"faults": fields, "ended": ended}), lines.join("\n"))
}
