mod json;
mod parse;
mod text;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

use crate::text::Columns;

skillet_sdk::skill!(rank);

#[derive(Deserialize)]
struct Arguments {
    log: String,
    top: usize,
    group_ids: bool,
}

#[derive(Default, Serialize)]
struct Output {
    requests: usize,
    server_errors: usize,
    failing_endpoints: usize,
    endpoints: Vec<Endpoint>,
    skipped_lines: usize,
    first_skipped_line: Option<usize>,
}

#[derive(Default, Serialize)]
struct Endpoint {
    method: String,
    path: String,
    errors: usize,
    requests: usize,
    error_rate: f64,
    statuses: BTreeMap<u16, usize>,
}

fn rank(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    let mut output = Output::default();
    let mut endpoints: HashMap<(String, String), Endpoint> = HashMap::new();
    let log = arguments.log.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut columns: Option<Columns> = None;
    for (line, number) in log.split(['\n', '\r']).zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        if ["#Software:", "#Version:", "#Date:", "#Fields:"]
            .iter()
            .any(|directive| line.starts_with(directive))
        {
            columns = Columns::from_directive(line);
            continue;
        }
        let by_columns = columns.as_ref().and_then(|columns| columns.request(line));
        let Some(request) = by_columns.or_else(|| parse::request(line)) else {
            output.skipped_lines += 1;
            output.first_skipped_line.get_or_insert(number);
            continue;
        };
        let endpoint = endpoints
            .entry((request.method, parse::endpoint(&request.target, arguments.group_ids)))
            .or_default();
        output.requests += 1;
        endpoint.requests += 1;
        if (500..600).contains(&request.status) {
            output.server_errors += 1;
            endpoint.errors += 1;
            *endpoint.statuses.entry(request.status).or_default() += 1;
        }
    }
    if output.requests == 0 && output.skipped_lines > 0 {
        let message = format!("None of the {} lines of `log` is an access log entry.", output.skipped_lines);
        let fix = "Send the text of an access log, with one request on each line: not an error log, and not a path.";
        return Err(Failure::invalid_input(message, fix));
    }

    let failing = endpoints.into_iter().filter(|(_, endpoint)| endpoint.errors > 0).map(
        |((method, path), endpoint)| {
            let error_rate = (endpoint.errors as f64 / endpoint.requests as f64 * 1e4).round() / 1e4;
            Endpoint { method, path, error_rate, ..endpoint }
        },
    );
    output.endpoints = failing.collect();
    output.endpoints.sort_by(|a, b| {
        (b.errors, a.requests, &a.path, &a.method).cmp(&(a.errors, b.requests, &b.path, &b.method))
    });
    output.failing_endpoints = output.endpoints.len();
    output.endpoints.truncate(arguments.top);
    Ok(output)
}
