given:
  now: 2026-03-04T09:00:00+08:00
  http:
    - url: "https://geocoding-api.open-meteo.com/v1/search?name=beijing&language=en"
      body: {results: [{name: Beijing, admin1: Chongqing, latitude: 30.7, longitude: 108.7}, {name: Beijing, latitude: 39.9, longitude: 116.4, population: 18000000}]}
    - {url: "https://geocoding-api.open-meteo.com/v1/search?name=北京市&language=zh", body: {results: [{name: 北京市, latitude: 39.9, longitude: 116.4}]}}
    - {url: "https://geocoding-api.open-meteo.com/v1/search?name=harbin", body: {results: [{name: Harbin, latitude: 45.8, longitude: 126.6}]}}
    - {url: &search "https://geocoding-api.open-meteo.com/v1/search", body: {generationtime_ms: 0.1}}
    - url: &forecast "https://api.open-meteo.com/v1/forecast"
      body:
        daily: &daily
          time: [2026-03-04, 2026-03-05, 2026-03-06]
          weather_code: [0, 63, 71]
          temperature_2m_max: [12.5, 8.2, 1.5]
          temperature_2m_min: [-0.5, 3.1, -6.4]
          precipitation_sum: [0, 12.4, 2.2]
          precipitation_probability_max: [0, 80, 60]
          wind_speed_10m_max: [8, 31.5, 14]
cases:
  - name: gives each day's weather, temperatures, rain and wind
    arguments: &beijing {city: Beijing}
    expect:
      output:
        days:
          - {date: 2026-03-04, weather: clear, high: 12.5, low: -0.5, rain: false, precipitation_mm: 0, precipitation_chance: 0, wind_kmh: 8}
          - {date: 2026-03-05, weather: rain, high: 8.2, low: 3.1, rain: true, precipitation_mm: 12.4, precipitation_chance: 80, wind_kmh: 31.5}
          - {date: 2026-03-06, weather: light snow, rain: true}
  - name: asks for three days by default, in the place's own time zone
    arguments: {city: Harbin}
    expect: {that: ["requests[1].query.forecast_days == '3'", "requests[1].query.timezone == 'auto'", "requests[1].query.longitude == '126.6'"]}
  - name: sums up the days, and credits the source
    arguments: *beijing
    expect:
      output: {source: Open-Meteo.com}
      summary: "Beijing: 2026-03-04 clear, -0.5 to 12.5°C; 2026-03-05 rain, 3.1 to 8.2°C, 80% chance of rain or snow; 2026-03-06"
  - name: answers in Chinese, having tried the name with and without 市
    arguments: {city: 北京}
    expect:
      output: {place: {name: 北京市}, days: [{weather: 晴}, {weather: 中雨}, {weather: 小雪}]}
      that: "requests[:2] | map(attribute='query.name') | list == ['北京', '北京市']"
  - name: takes the city over a village of its name that is listed first
    arguments: *beijing
    expect: {output: {place: {latitude: 39.9}}, that: "requests[1].query.latitude == '39.9'"}
  - name: passes on the province after a comma
    arguments: {city: "Springfield,Illinois"}
    given: {http: [{url: *search, body: {results: [&illinois {name: Springfield, admin1: Illinois, latitude: 39.8, longitude: -89.6, population: 114000}]}}]}
    expect: {output: {place: {region: Illinois}}, that: "requests[0].query.name == 'springfield, Illinois'"}
  - name: prefers the exact name to a larger city that starts with it
    tier: edge
    arguments: {city: "Xi'an"}
    given:
      http:
        - url: *search
          body: {results: [{name: Xiangyang, latitude: 32, longitude: 112.1, population: 9000000}, {name: Xi’an, latitude: 34.3, longitude: 108.9}]}
    expect: {output: {place: {name: Xi’an, latitude: 34.3}}}
  - name: does not ask about a namesake of half the size
    tier: edge
    arguments: {city: Springfield}
    given: {http: [{url: *search, body: {results: [{name: Springfield, admin1: Ohio, latitude: 39.9, longitude: -83.8, population: 57000}, *illinois]}}]}
    expect: {output: {place: {region: Illinois}}}
  - name: does not ask about a namesake next door
    tier: edge
    arguments: {city: Springfield}
    given: {http: [{url: *search, body: {results: [{name: Springfield, admin1: East, latitude: 39.9, longitude: -89.5, population: 99000}, *illinois]}}]}
    expect: {output: {place: {region: Illinois}}}
  - name: asks for no more than sixteen days
    tier: edge
    arguments: {city: Beijing, forecast_days: 30}
    expect: {that: "requests[1].query.forecast_days == '16'"}
  - name: rain means a chance of 50% or more, whatever the amount
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, precipitation_probability_max: [50, 49, 100]}}}]}
    expect: {output: {days: [{rain: true, precipitation_mm: 0}, {rain: false, precipitation_mm: 12.4}, {rain: true}]}}
  - name: with no chance given, rain means 1 mm or more, and with neither it is unknown
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, precipitation_probability_max: [null, null, null], precipitation_sum: [0.9, 1, null]}}}]}
    expect: {output: {days: [{rain: false}, {rain: true}, {rain: null}]}}
  - name: names fog, freezing rain and hail
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, weather_code: [48, 66, 99]}}}]}
    expect: {output: {days: [{weather: fog}, {weather: freezing rain}, {weather: thunderstorm with heavy hail}]}}
  - name: makes up no words for an unknown or missing code
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, weather_code: [42, null, 3]}}}]}
    expect: {output: {days: [{weather: null}, {weather: null}, {weather: overcast}]}, summary: "2026-03-04 -0.5 to 12.5°C"}
  - name: keeps a day beyond the model's reach, but not in the summary
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, temperature_2m_max: [12.5, 8.2]}}}]}
    expect: {output: {days: [{high: 12.5}, {high: 8.2}, {date: 2026-03-06, high: null}]}, summary: "80% chance of rain or snow. (Open-Meteo.com)"}
  - name: sums up a day with no low by its high
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, temperature_2m_min: [null, 0, -6.4]}}}]}
    expect: {output: {days: [{low: null}, {low: 0}, {low: -6.4}]}, summary: "2026-03-04 clear, up to 12.5°C; 2026-03-05 rain, 0"}
  - name: outlasts one bad gateway
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, status: 502, times: 1}]}
    expect: {output: {source: Open-Meteo.com}, that: "requests | selectattr('query.daily') | list | length == 2"}
  - name: outlasts one reset of the city search
    tier: edge
    arguments: *beijing
    given: {http: [{url: *search, error: reset, times: 1}]}
    expect: {output: {source: Open-Meteo.com}, that: requests | length == 3}
  - name: degrades to averages after two attempts, for as many days as were asked
    tier: edge
    arguments: {city: Beijing, forecast_days: 2}
    given: {http: [{url: *forecast, status: 500}]}
    expect:
      state: degraded
      output: {source: rounded monthly averages, days: [{date: 2026-03-04, high: 13, low: 2, rain: null}, {date: 2026-03-05}]}
      that: requests | length == 4
  - name: degrades in Chinese when even the city search times out
    tier: edge
    arguments: {city: 上海, forecast_days: 1}
    given: {http: [{url: *search, error: timeout}]}
    expect: {state: degraded, output: {place: {name: 上海}, days: [{high: 14, low: 7}]}, summary: "Seasonal averages, not a forecast."}
  - name: degrades when the forecast has no temperatures
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, temperature_2m_max: [null, null, null]}}}]}
    expect: {state: degraded, problem: INVALID_RESULT, output: {source: rounded monthly averages}}
  - name: degrades when a web page comes in place of JSON
    tier: edge
    arguments: *beijing
    given: {http: [{url: *forecast, body: "<html>Down for maintenance</html>"}]}
    expect: {state: degraded, output: {source: rounded monthly averages}}
  - name: asks which of two cities of like size is meant
    arguments: {city: Springfield}
    given: {http: [{url: *search, body: {results: [*illinois, {name: Springfield, admin1: Missouri, latitude: 37.2, longitude: -93.3, population: 170000}]}}]}
    expect: {problem: CITY_UNCLEAR, message: '"Springfield, Missouri" or "Springfield, Illinois"', state: needs_input}
  - name: asks about an unknown city, and fetches no forecast
    arguments: {city: Nowhereton}
    expect: {problem: CITY_UNKNOWN, message: No place is named "Nowhereton", that: requests | length == 1}
  - name: reports the outage for a city that has no averages
    arguments: {city: Harbin}
    given: {http: [{url: *forecast, status: 503}]}
    expect: {problem: SKILL_UNAVAILABLE, message: "503", state: failed}
  - name: a heavy thunderstorm promises no hail
    arguments: *beijing
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, weather_code: [96, 97, 56]}}}]}
    expect: {output: {days: [{weather: heavy thunderstorm}, {weather: heavy thunderstorm}, {weather: freezing drizzle}]}}
  - name: sends no key when it has none
    arguments: *beijing
    expect: {that: ["requests[0].query.apikey is undefined", "requests[1].query.apikey is undefined"]}
  - name: with a key, asks the customers' servers and no other
    arguments: *beijing
    given:
      secrets: {OPEN_METEO_API_KEY: made-up-key}
      http:
        - {url: "https://customer-geocoding-api.open-meteo.com/v1/search?apikey=made-up-key", body: {results: [{name: Beijing, latitude: 40.1, longitude: 116.4}]}}
        - {url: "https://customer-api.open-meteo.com/v1/forecast?apikey=made-up-key", body: {daily: *daily}}
    expect: {output: {place: {latitude: 40.1}}, that: ["requests | length == 2", "'//customer-api.' in requests[1].url"]}
