openapi: 3.1.0
info: {title: Mock shop, version: 1.0.0}
servers: [{url: "http://127.0.0.1:8642"}]
paths:
  /orders/{id}:
    get:
      operationId: getOrder
      summary: Gets one of a customer's orders.
      parameters:
        - $ref: "#/components/parameters/id"
        - {name: customer, in: query, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Order"}
        "404": {description: The customer has no such order.}
  /orders/{id}/note:
    put:
      operationId: setNote
      summary: Replaces the note on an order.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [text], properties: {text: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/Order"}
        "423": {description: The order is archived.}
  /refunds:
    post:
      operationId: createRefund
      summary: Pays a refund. The idempotency key is stored with it, but does not stop a second payment.
      parameters: [{name: Idempotency-Key, in: header, schema: {type: string}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [order, amount]
              properties: {order: {type: integer}, amount: {type: number}}
      responses:
        "201":
          description: The refund was paid.
          content: {application/json: {schema: {$ref: "#/components/schemas/Refund"}}}
        "422": {description: The amount is more than the order's total.}
    get:
      operationId: listRefunds
      summary: Lists the refunds that were paid, or only those with one idempotency key.
      parameters: [{name: key, in: query, schema: {type: string}}]
      responses:
        "200":
          description: The refunds, oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Refund"}}}}
components:
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
  responses:
    Order:
      description: The order.
      content:
        application/json:
          schema:
            type: object
            properties:
              id: {type: integer}
              customer: {type: string}
              total: {type: number}
              note: {type: [string, "null"]}
  schemas:
    Refund:
      type: object
      properties:
        id: {type: string}
        order: {type: integer}
        amount: {type: string}
        key: {type: [string, "null"]}
