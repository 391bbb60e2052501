name: refund
version: 1.0.0
domain: support
description: Refunds one of the customer's orders. 为客户的订单退款。
examples: [I want my money back for order 107, "It arrived broken, please refund it", 我要退款]
input_schema:
  order_id: {type: integer, required: true, minimum: 1, description: The order's number.}
  amount: {type: number, required: true, exclusiveMinimum: 0, description: At most the order's total.}
effects: irreversible
# The key is taken before the first step checks who owns the order. With the subject in the key, nobody can hold
# the key of another customer's order, or learn from it that the order was refunded.
once: "refund/{{ call.subject }}/{{ input.order_id }}"
confirm: {by: operator, when: "input.amount > settings.REFUND_LIMIT", expires: 3d}
dependencies: {http: ["http://127.0.0.1:8642"], settings: [REFUND_LIMIT]}
execution:
  steps:
    # This step fails unless the order belongs to the call's subject.
    - name: order
      type: skill
      retry: {max_attempts: 3}
      config: {skill: order_lookup, arguments: {id: "{{ input.order_id }}"}}
    - name: pay
      type: skill
      config: {skill: refund_pay, arguments: {order: "{{ steps.order.id }}", amount: "{{ input.amount }}"}}
      # The mock shop settles at once. For a real one, wait as long as a request can still take effect.
      verify: {skill: refund_status, after: 2s, arguments: {key: "{{ idempotency_key }}"}}
    - name: note
      type: http
      effects: idempotent
      retry: {max_attempts: 5}
      config:
        method: PUT
        url: http://127.0.0.1:8642/orders/{{ input.order_id }}/note
        json: {text: "Refunded {{ input.amount }} of {{ steps.order.total }}."}
  output: {refund_id: "{{ steps.pay.id }}", amount: "{{ input.amount }}"}
result_summarizer: "Refunded {{ output.amount }} for order {{ input.order_id }}."
