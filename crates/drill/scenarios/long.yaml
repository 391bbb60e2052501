# At least 100,000 calls under at least 100 faults, on a cluster of the drill's own.
format: 1
seed: 1
cluster: {workers: 3}
load: {concurrency: 48, per_second: 200, at_least: 100000}
rounds: 6
memory_growth: 1.2
faults:
  - {type: delay_job, delay: 1s, share: 0.1, for: 5s}
  - {type: duplicate_job, for: 5s}
  - {type: drop_job, share: 0.05, for: 5s}
  - {type: corrupt_job, share: 0.05, for: 5s}
  - {type: lose_ack, share: 0.1, for: 5s}
  - {type: upstream_error, skill: drill_read, share: 0.3, for: 5s, expect: [retry, degrade]}
  - {type: upstream_timeout, skill: drill_pay, share: 0.1, for: 5s, expect: [ticket, notification]}
  - {type: slow_skill, skill: drill_write, delay: 1m, attempts: 1, share: 0.1, for: 5s, expect: [retry]}
  - {type: missing_grant, skill: drill_write, share: 0.1, for: 5s, expect: [ticket, notification]}
  - {type: drop_reply, share: 0.1, for: 5s, expect: [retry, ticket]}
  - {type: kill_worker, expect: [ticket, notification], recovers_within: 10s}
  - {type: pause_worker, recovers_within: 10s}
  - {type: kill_router, recovers_within: 10s}
  - {type: pause_router, recovers_within: 10s}
  - {type: kill_leader, resumes_within: 10s}
  - {type: pause_leader, resumes_within: 10s}
  - {type: cut_connections, for: 2s, recovers_within: 10s}
  - {type: fill_queue, times: 20, for: 5s, refuses_within: 500ms, recovers_within: 20s}
  - {type: release, for: 1s}
finally:
  - {type: restart_all}
