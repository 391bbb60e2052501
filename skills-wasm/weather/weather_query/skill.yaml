name: weather_query
version: 1.1.0
domain: weather
author: skillet
description: >-
  Gives the weather forecast for a city, from today on: rain, temperature and wind. For travel, clothing and outdoor plans.
  查询城市今天及未来几天的天气预报：是否下雨、气温和风力，用于出行、穿衣和户外安排。
negative_description: Not for air quality or pollution; use aqi_query for that.
negative_keywords: [AQI, PM2.5]
trigger_hint: weather, forecast, rain, snow, temperature, umbrella, 天气、下雨、气温、带伞
examples:
  - Do I need an umbrella today?
  - How cold will it be in Harbin this weekend?
  - Is it going to snow on Monday?
  - 杭州这几天天气怎么样
  - 明天出门要带伞吗
  - {input: 上海后天冷吗, arguments: {city: 上海, forecast_days: 3}}
input_schema:
  type: object
  additionalProperties: false
  required: [city]
  properties:
    city: {type: string, minLength: 2, maxLength: 100, description: "In Chinese, pinyin or English: 北京, beijing, or Springfield, Illinois."}
    forecast_days: {type: integer, default: 3, minimum: 1, maximum: 16, clamp: true, description: "How many days, today included: 2 reaches tomorrow."}
output_schema:
  place: {type: object, required: true}
  days:
    type: array
    required: true
    description: Each has date, weather, high and low in °C, rain (at least as likely as not; snow counts), precipitation_mm, precipitation_chance and wind_kmh.
valid_result: output.days | rejectattr("high", "none") | list | length > 0
result_summarizer: >-
  {{ output.place.name }}:
  {% for day in output.days if day.high is not none %}{{ day.date }} {{ day.weather ~ ", " if day.weather }}{{ "up" if day.low is none else day.low }} to {{ day.high }}°C
  {%- if day.precipitation_chance %}, {{ day.precipitation_chance }}% chance of rain or snow{% endif %}{{ "." if loop.last else ";" }} {% endfor -%}
  ({{ output.source }})
timeout_seconds: 15
limits: {http_timeout_seconds: 5}
dependencies:
  http: [https://geocoding-api.open-meteo.com, https://api.open-meteo.com]
  optional:
    secrets: [OPEN_METEO_API_KEY]
    http: [https://customer-geocoding-api.open-meteo.com, https://customer-api.open-meteo.com]
fallback:
  - {type: retry, max_attempts: 2}
  - {type: degrade, action: weather_seasonal, message: "Seasonal averages, not a forecast."}
