name: collatz
version: 1.0.0
domain: mathematics
description: Counts the steps that the Collatz sequence takes from a number down to 1.
input_schema:
  type: object
  additionalProperties: false
  required: [start]
  properties:
    start: {type: integer, minimum: 0, description: The first number.}
result_summarizer: "{{ input.start }} reaches 1 in {{ output.steps }} steps."
limits: {fuel: 100000000}
