given:
  subject: customer-7
cases:
  - name: finds the customer's own order
    arguments: {id: 107}
    given:
      http: [{url: "http://127.0.0.1:8642/orders/107?customer=customer-7", body: {id: 107, total: 40}}]
    expect: {summary: Order 107 cost 40.}
  - name: does not find another customer's order
    arguments: {id: 108}
    given:
      http: [{url: "http://127.0.0.1:8642/orders/108?customer=customer-7", status: 404, body: {error: No such order.}}]
    expect: {problem: UPSTREAM_REJECTED, message: No such order}
