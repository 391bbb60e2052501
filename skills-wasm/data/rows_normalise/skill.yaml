name: rows_normalise
version: 1.1.0
domain: data
author: skillet
description: Gives the rows of two queries one spelling of column names, dates and times.
internal: true
input_schema:
  source: {type: object, required: true, description: The output of a database_query step.}
  target: {type: object, required: true, description: The output of another.}
timeout_seconds: 60
limits: {fuel: 40e9, memory: 512MiB}
