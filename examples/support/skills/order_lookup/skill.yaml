name: order_lookup
version: 1.0.0
domain: support
description: Looks up one of the customer's orders, with its total. 查询客户的订单及其金额。
examples: [What did order 107 cost?, Show me my order, 帮我查一下订单]
input_schema:
  id: {type: integer, required: true, minimum: 1, description: The order's number.}
dependencies: {http: ["http://127.0.0.1:8642"]}
execution:
  steps:
    - name: get
      type: http
      config:
        url: http://127.0.0.1:8642/orders/{{ input.id }}
        # The customer is the call's subject. As an argument, it would be the model's to choose.
        query: {customer: "{{ call.subject }}"}
  output:
    id: "{{ steps.get.body.id }}"
    total: "{{ steps.get.body.total }}"
    note: "{{ steps.get.body.note }}"
result_summarizer: "Order {{ output.id }} cost {{ output.total }}."
