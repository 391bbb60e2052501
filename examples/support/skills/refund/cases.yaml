given:
  subject: customer-7
  settings: {REFUND_LIMIT: 50}
  http:
    - {method: GET, url: "http://127.0.0.1:8642/orders/107?customer=customer-7", body: {id: 107, total: 480}}
    - {method: GET, url: "http://127.0.0.1:8642/orders/*", status: 404, body: {error: No such order.}}
    - {method: POST, url: "http://127.0.0.1:8642/refunds", status: 201, body: {id: re_1}}
    - {method: PUT, url: "http://127.0.0.1:8642/orders/107/note", body: {}}
cases:
  - name: pays a small refund without approval
    arguments: {order_id: 107, amount: 0.05}
    expect:
      confirm: none
      output: {refund_id: re_1, amount: 0.05}
      that: '"Refunded 0.05 of 480." in requests[2].body'
  - name: asks an approver above the limit
    arguments: {order_id: 107, amount: 50.01}
    expect: {state: needs_confirmation, that: requests | length == 0}
  - name: pays nothing for another customer's order
    arguments: {order_id: 108, amount: 5}
    expect: {problem: UPSTREAM_REJECTED, that: requests | length == 1}
  - name: goes on when the reply is lost and the shop has paid
    tier: edge
    arguments: {order_id: 107, amount: 5}
    given:
      http:
        - {method: POST, url: "http://127.0.0.1:8642/refunds", error: reset}
        - {method: GET, url: "http://127.0.0.1:8642/refunds", body: [{id: re_2}]}
    expect:
      output: {refund_id: re_2}
      that: requests[2].query.key == requests[1].headers["idempotency-key"]
  - name: fails when the reply is lost and the shop has not paid
    arguments: {order_id: 107, amount: 5}
    given:
      http:
        - {method: POST, url: "http://127.0.0.1:8642/refunds", error: reset}
        - {method: GET, url: "http://127.0.0.1:8642/refunds", body: []}
    expect: {state: failed, that: requests | length == 3}
  - name: sends the note again without paying again
    tier: edge
    arguments: {order_id: 107, amount: 5}
    given:
      http: [{method: PUT, url: "http://127.0.0.1:8642/orders/107/note", status: 503, times: 2}]
    expect:
      that: requests | map(attribute="method") | list == ["GET", "POST", "PUT", "PUT", "PUT"]
