given:
  now: 2026-03-04T09:00:00+08:00
  http:
    - url: "https://geocoding-api.open-meteo.com/v1/search?name=chengdu&language=en"
      body: {results: [{name: Chengdu, admin1: Sichuan, country: China, latitude: 30.7, longitude: 104.1, timezone: Asia/Shanghai, population: 9000000}]}
    - url: "https://geocoding-api.open-meteo.com/v1/search?name=成都市&language=zh"
      body: {results: [{name: 成都市, admin1: 四川, latitude: 30.7, longitude: 104.1}]}
    - {url: &search "https://geocoding-api.open-meteo.com/v1/search", body: {generationtime_ms: 0.1}}
    - {url: &air "https://air-quality-api.open-meteo.com/v1/air-quality", body: {current: &now {time: 2026-03-04T09:00, us_aqi: 72, pm2_5: 20.4, pm10: 41.5, ozone: 63}}}
cases:
  - name: gives the index and the three pollutants
    arguments: &chengdu {city: Chengdu}
    expect: {output: {time: 2026-03-04T09:00, us_aqi: 72, level: moderate, pm2_5: 20.4, pm10: 41.5, ozone: 63}}
  - name: says which place it found
    arguments: *chengdu
    expect: {output: {place: {name: Chengdu, region: Sichuan, country: China, timezone: Asia/Shanghai}}, that: output.place.population is undefined}
  - name: asks for the air at the place's coordinates, in its own time zone
    arguments: *chengdu
    expect:
      that: "requests[1].query == {'latitude': '30.7', 'longitude': '104.1', 'timezone': 'auto', 'current': 'us_aqi,pm2_5,pm10,ozone'}"
  - name: credits its sources in the output and the summary
    arguments: *chengdu
    expect:
      output: {source: "CAMS, by way of Open-Meteo.com"}
      summary: "Chengdu at 2026-03-04T09:00: US AQI 72, moderate; PM2.5 20.4 µg/m³. (CAMS, by way of Open-Meteo.com)"
  - name: answers in Chinese, for a city listed with its 市
    arguments: {city: 成都}
    expect: {output: {place: {name: 成都市, region: 四川}, us_aqi: 72, level: 中等}}
  - name: finds a city by pinyin with tones and a space
    arguments: {city: Chéng dū}
    expect: {output: {place: {name: Chengdu}, level: moderate}}
  - name: an index of 0 is a reading, not a gap
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: 0, pm2_5: 0}}}]}
    expect: {output: {us_aqi: 0, level: good, pm2_5: 0}, summary: "US AQI 0, good; PM2.5 0"}
  - name: 50.4 rounds down, and is still good
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: 50.4}}}]}
    expect: {output: {us_aqi: 50, level: good}}
  - name: 100.5 rounds up, into the band for sensitive groups
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: 100.5}}}]}
    expect: {output: {us_aqi: 101, level: unhealthy for sensitive groups}}
  - name: unhealthy begins at 151
    arguments: *chengdu
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: 151}}}]}
    expect: {output: {us_aqi: 151, level: unhealthy}}
  - name: very unhealthy ends at 300, in Chinese
    arguments: {city: 成都市}
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: 300}}}]}
    expect: {output: {us_aqi: 300, level: 非常不健康}}
  - name: an index beyond the scale's 500 is hazardous, and is not capped
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: 812}}}]}
    expect: {output: {us_aqi: 812, level: hazardous}}
  - name: leaves a missing PM2.5 out of the summary
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: 30, pm2_5: null, pm10: 12}}}]}
    expect: {output: {pm2_5: null, pm10: 12, ozone: null}, summary: "US AQI 30, good. (CAMS"}
  - name: takes a province after a full-width comma
    tier: edge
    arguments: {city: 朝阳，辽宁}
    given: {http: [{url: *search, body: {results: [{name: 朝阳, admin1: 辽宁, latitude: 41.6, longitude: 120.5}]}}]}
    expect: {output: {place: {region: 辽宁}}, that: "requests[0].query.name == '朝阳, 辽宁'"}
  - name: sends a southern, western place with its signs
    tier: edge
    arguments: {city: Lima}
    given: {http: [{url: *search, body: {results: [{name: Lima, latitude: -12.05, longitude: -77.04}]}}]}
    expect: {that: ["requests[1].query.latitude == '-12.05'", "requests[1].query.longitude == '-77.04'"]}
  - name: an ampersand in the name adds no parameter
    tier: edge
    arguments: {city: Salt&count=1}
    given: {http: [{url: *search, body: {results: [{name: Salt, latitude: 32, longitude: 35.7}]}}]}
    expect: {that: ["requests[0].query.name == 'salt&count=1'", "requests[0].query.count == '20'"]}
  - name: takes the nearest match when no name is exact
    tier: edge
    arguments: {city: Frankfurt}
    given: {http: [{url: *search, body: {results: [{name: Frankfurt am Main, latitude: 50.1, longitude: 8.7}]}}]}
    expect: {output: {place: {name: Frankfurt am Main, region: null}, us_aqi: 72}}
  - name: outlasts one 503 from the air service
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, status: 503, times: 1}]}
    expect: {output: {us_aqi: 72}, that: "requests | selectattr('query.current') | list | length == 2"}
  - name: outlasts one timeout of the city search
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *search, error: timeout, times: 1}]}
    expect: {output: {us_aqi: 72}, that: "requests | map(attribute='query.name') | select | list == ['chengdu', 'chengdu']"}
  - name: tries again when told to slow down
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, status: 429, headers: {retry-after: "1"}, times: 1}]}
    expect: {output: {us_aqi: 72}, that: requests | length == 4}
  - name: waits for a slow answer that is within the limit
    tier: edge
    arguments: *chengdu
    given: {http: [{url: *air, delay_seconds: 4, body: {current: *now}}]}
    expect: {output: {us_aqi: 72}, that: requests | length == 2}
  - name: asks in Chinese about an unknown city
    arguments: {city: 乌有乡}
    expect: {problem: CITY_UNKNOWN, message: 找不到“乌有乡”, state: needs_input}
  - name: refuses a reading with no index
    arguments: *chengdu
    given: {http: [{url: *air, body: {current: {time: 2026-03-04T09:00, us_aqi: null, pm10: 12}}}]}
    expect: {problem: INVALID_RESULT, message: us_aqi}
  - name: fails when the air service stays down
    arguments: *chengdu
    given: {http: [{url: *air, status: 503}]}
    expect: {problem: SKILL_UNAVAILABLE, message: "503", state: failed}
