# Each fault once, on a cluster of the drill's own.
format: 1
seed: 1
cluster: {workers: 3}
load: {concurrency: 24, per_second: 20}
faults:
  - {type: delay_job, delay: 1s, for: 1s}
  - {type: duplicate_job, for: 1s}
  - {type: drop_job, for: 1s}
  - {type: corrupt_job, for: 1s}
  - {type: lose_ack, for: 1s}
  - {type: upstream_error, skill: drill_read, for: 2s, expect: [retry, degrade]}
  - {type: upstream_timeout, skill: drill_pay, for: 1s, expect: [ticket, notification]}
  - {type: slow_skill, skill: drill_write, delay: 1m, attempts: 1, for: 1s, expect: [retry]}
  - {type: missing_grant, skill: drill_write, for: 1s, expect: [ticket, notification]}
  - {type: drop_reply, for: 1s, expect: [ticket]}
  - {type: kill_worker, expect: [ticket, notification]}
  - {type: pause_worker}
  - {type: kill_router}
  - {type: pause_router}
  - {type: kill_leader}
  - {type: pause_leader}
  - {type: cut_connections, for: 1s}
  - {type: fill_queue, times: 3, for: 1s}
  - {type: release, for: 1s}
finally:
  - {type: restart_all}
