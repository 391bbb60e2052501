name: aqi_query
version: 1.1.0
domain: weather
author: skillet
description: >-
  Gives the air quality in a city now: the US AQI, PM2.5, PM10 and ozone. For masks, airing rooms and exercise outdoors.
  查询城市当前的空气质量：AQI 指数、PM2.5、PM10 和臭氧，判断雾霾和是否需要戴口罩。
negative_description: Not for rain or temperature; use weather_query for that.
trigger_hint: AQI, PM2.5, smog, pollution, air quality, 空气质量、雾霾、污染、口罩
examples:
  - How bad is the smog in Delhi?
  - Is the air clean enough for a run?
  - 今天有雾霾吗，要不要戴口罩
  - {input: 成都空气怎么样, arguments: {city: 成都}}
input_schema:
  type: object
  additionalProperties: false
  required: [city]
  properties:
    city: {type: string, minLength: 2, maxLength: 100, description: "In Chinese, pinyin or English: 北京, beijing, or Springfield, Illinois."}
output_schema:
  place: {type: object, required: true}
  us_aqi: {type: [integer, "null"], required: true}
  pm2_5: {description: "In µg/m³, as are pm10 and ozone."}
valid_result: output.us_aqi is not none
result_summarizer: >-
  {{ output.place.name }} at {{ output.time }}: US AQI {{ output.us_aqi }}, {{ output.level }}
  {%- if output.pm2_5 is not none %}; PM2.5 {{ output.pm2_5 }} µg/m³{% endif %}. ({{ output.source }})
timeout_seconds: 15
limits: {http_timeout_seconds: 5}
dependencies:
  http: [https://geocoding-api.open-meteo.com, https://air-quality-api.open-meteo.com]
  optional:
    secrets: [OPEN_METEO_API_KEY]
    http: [https://customer-geocoding-api.open-meteo.com, https://customer-air-quality-api.open-meteo.com]
fallback:
  - {type: retry, max_attempts: 2}
