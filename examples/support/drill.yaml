# Asks for a refund of each of 1,000 orders twice, while replies are lost and workers are killed.
seed: 1
cluster: {workers: 3, skills: [skills], settings: {REFUND_LIMIT: 50}}
load:
  total: 2000
  per_second: 50
  concurrency: 24
  allow_effects: true
  calls:
    - skill: refund
      arguments: {order_id: "{{ 1000 + n }}", amount: "{{ 1 + random % 40 }}"}
      subject: "customer-{{ n % 10 }}"
      key: "{{ input.order_id }}"
      times: 2
faults:
  - {type: drop_reply, skill: refund_pay, share: 0.3, for: 10s}
  - {type: kill_worker}
check:
  command: [python3, refunded_orders.py]
