name: weather_seasonal
version: 1.1.0
domain: weather
author: skillet
description: >-
  Gives a city's usual temperatures for the time of year, from a table of nine cities. It needs no network, and so
  stands in for weather_query when that fails.
internal: true
input_schema:
  type: object
  additionalProperties: false
  required: [city]
  properties:
    city: {type: string, maxLength: 100, description: "In Chinese, pinyin or English."}
    forecast_days: {type: integer, default: 3, minimum: 1, maximum: 16, clamp: true, description: How many days.}
    from: {type: string, format: date, description: The first day; today by default.}
result_summarizer: >-
  {% set day = output.days[0] %}{{ output.place.name }} is usually {{ day.low }} to {{ day.high }}°C at this time of year,
  with about {{ day.month_precipitation_mm }} mm of rain or snow in the month.
