name: refund_status
version: 1.0.0
domain: support
description: Says whether the shop has paid the refund that was sent with an idempotency key.
internal: true
input_schema:
  key: {type: string, required: true}
dependencies: {http: ["http://127.0.0.1:8642"]}
execution:
  steps:
    - name: list
      type: http
      config: {url: "http://127.0.0.1:8642/refunds", query: {key: "{{ input.key }}"}}
  output:
    done: "{{ steps.list.body | length > 0 }}"
    # This stands in for the output of `refund_pay`, so it has the same fields.
    output: {id: "{{ steps.list.body[0].id }}"}
