name: rows_match
version: 1.1.0
domain: data
author: skillet
description: Pairs the rows of two tables by a key, and lists what differs. Numbers are compared as exact decimals.
internal: true
input_schema:
  source: {type: object, required: true, description: From rows_normalise.}
  target: {type: object, required: true, description: From rows_normalise.}
  key: {type: array, items: {type: string}, minItems: 1, required: true, description: The columns that identify a row.}
  tolerance: {type: number, minimum: 0, default: 0, description: How far apart two numbers may be.}
  sample: {type: boolean, default: false, description: Compare tables that were cut short as far as they go.}
timeout_seconds: 60
limits: {fuel: 40e9, memory: 512MiB}
