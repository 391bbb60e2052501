# Another caller does one costly or mistaken thing after another, and the drill's own calls must not notice.
format: 1
seed: 1
cluster: {workers: 2}
load: {concurrency: 16, per_second: 10}
faults:
  - {type: costly_schema, for: 2s, answers_within: 10s}
  - {type: costly_template, for: 2s, answers_within: 10s}
  - {type: endless_query, for: 2s, answers_within: 10s}
  - {type: costly_output, for: 2s, answers_within: 10s}
  - {type: skill_backlog, for: 2s, answers_within: 10s}
  - {type: caller_mistakes, for: 2s, answers_within: 10s}
