name: refund_pay
version: 1.0.0
domain: support
description: Has the shop pay a refund.
# Only `refund` may call this skill, since `refund` has the safeguards.
internal: true
effects: irreversible
input_schema:
  order: {type: integer, required: true}
  amount: {type: number, required: true}
dependencies: {http: ["http://127.0.0.1:8642"]}
execution:
  steps:
    - name: post
      type: http
      config:
        method: POST
        url: http://127.0.0.1:8642/refunds
        json: {order: "{{ input.order }}", amount: "{{ input.amount }}"}
  output: {id: "{{ steps.post.body.id }}"}
