given:
  now: 2026-03-04T09:00:00+08:00 # A Wednesday
  http:
    - {url: "https://geocoding-api.open-meteo.com/v1/search?name=beijing", body: {results: [{name: Beijing, latitude: 39.9, longitude: 116.4}]}}
    - {url: "https://geocoding-api.open-meteo.com/v1/search?name=北京", body: {results: [{name: 北京, latitude: 39.9, longitude: 116.4}]}}
    - {url: &search "https://geocoding-api.open-meteo.com/v1/search", body: {generationtime_ms: 0.1}}
    - url: &forecast "https://api.open-meteo.com/v1/forecast"
      body:
        daily: &daily # Wet on Friday and on Monday
          time: [2026-03-04, 2026-03-05, 2026-03-06, 2026-03-07, 2026-03-08, 2026-03-09, 2026-03-10, 2026-03-11, 2026-03-12]
          weather_code: [0, 2, 63, 3, 3, 61, 0, 0, 0]
          temperature_2m_max: [12, 13, 8, 9, 10, 7, 14, 15, 16]
          temperature_2m_min: [1, 2, 3, 2, 1, 2, 4, 5, 6]
          precipitation_sum: [0, 0, 14, 0, 0, 3, 0, 0, 0]
          precipitation_probability_max: [0, 10, 90, 20, 20, 70, 0, 0, 0]
          wind_speed_10m_max: [8, 9, 30, 12, 10, 15, 6, 7, 8]
  files:
    calendars/team.ics: |
      BEGIN:VCALENDAR
      X-WR-TIMEZONE:Asia/Shanghai
      BEGIN:VEVENT
      SUMMARY:Site visit
      DTSTART:20260305T100000
      DURATION:PT1H
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Picnic
      DTSTART:20260306T140000
      DURATION:PT1H
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:户外团建
      DTSTART:20260309T100000
      DURATION:PT2H
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Roof check
      DTSTART:20260309T160000
      DURATION:PT1H
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Talk
      DTSTART:20260310T140000
      DURATION:PT90M
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:晨跑
      DTSTART:20260310T070000
      DURATION:PT1H
      END:VEVENT
      BEGIN:VEVENT
      SUMMARY:Garden party
      DTSTART:20260410T150000
      DURATION:PT2H
      END:VEVENT
      END:VCALENDAR
cases:
  - name: advises moving a meeting on a wet day, to times that are dry, free and on working days
    arguments: &friday {city: Beijing, date: friday}
    expect:
      output:
        should_move: true
        suggestions: &free [2026-03-10 13:00, 2026-03-11 14:00, 2026-03-12 14:00]
        answer: "Rain is unlikely in Beijing tomorrow. Rain is likely on 2026-03-06, so consider moving “Picnic”. Free times with no rain forecast: 2026-03-10 13:00, 2026-03-11 14:00, 2026-03-12 14:00."
  - name: gives the weather of tomorrow and of the meeting's day, and the events
    arguments: *friday
    expect:
      output:
        tomorrow: {date: 2026-03-05, weather: partly cloudy, rain: false}
        meeting_day: {date: 2026-03-06, weather: rain, precipitation_mm: 14, precipitation_chance: 90}
        events: [{title: Picnic, start: 2026-03-06T14:00:00+08:00}]
  - name: moves nothing
    arguments: *friday
    expect: {that: ["'DTSTART:20260306T140000' in files['calendars/team.ics']", "'SEQUENCE' not in files['calendars/team.ics']"]}
  - name: asks once for the longest forecast
    arguments: *friday
    expect: {that: [requests | length == 2, "requests[1].query.forecast_days == '16'"]}
  - name: lets a meeting stay on a dry day
    arguments: &tomorrow {city: Beijing, date: tomorrow}
    expect: {output: {should_move: false, suggestions: []}, summary: "Rain is unlikely in Beijing tomorrow. It should be dry on 2026-03-05, so “Site visit” can stay."}
  - name: advises in Chinese, on the meeting with that title
    arguments: {city: 北京, date: 下周一, title: 团建, language: zh}
    expect: {output: {should_move: true, answer: 北京明天不太可能下雨。2026-03-09 很可能下雨，建议把“户外团建”改期。可选时间：2026-03-10 10:00、2026-03-11 10:00、2026-03-12 10:00。}}
  - name: names all of a dry day's meetings, in Chinese
    arguments: {city: 北京, date: 周二, language: zh}
    expect: {output: {should_move: false, answer: 北京明天不太可能下雨。2026-03-10 不太可能下雨，“晨跑、Talk”无需改期。}}
  - name: rain tomorrow is no reason to move a meeting on a dry Friday
    arguments: *friday
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, precipitation_probability_max: [0, 95, 5]}}}]}
    expect: {output: {should_move: false, answer: "Rain is likely in Beijing tomorrow. It should be dry on 2026-03-06, so “Picnic” can stay."}}
  - name: an even chance is reason enough
    tier: edge
    arguments: *tomorrow
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, precipitation_probability_max: [0, 50, 49]}}}]}
    expect: {output: {should_move: true, suggestions: [2026-03-06 10:00, 2026-03-10 10:00, 2026-03-11 10:00]}}
  - name: goes by the amount when no chance is given
    tier: edge
    arguments: *friday
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, precipitation_probability_max: []}}}]}
    expect: {output: {should_move: true, suggestions: *free, meeting_day: {precipitation_chance: null}}}
  - name: says that a day has no meeting
    arguments: {city: Beijing, date: saturday}
    expect: {output: {should_move: false, events: [], answer: Rain is unlikely in Beijing tomorrow. There is no meeting on 2026-03-07.}}
  - name: has nothing to move on a wet day with no meeting, in Chinese
    tier: edge
    arguments: {city: 北京, date: 今天, language: zh}
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, precipitation_probability_max: [80, 80]}}}]}
    expect: {output: {should_move: false, meeting_day: {rain: true}, answer: 北京明天很可能下雨。2026-03-04 没有会议。}}
  - name: a title that fits nothing does not mean that the day is free
    tier: edge
    arguments: {<<: *friday, title: barbecue}
    expect: {output: {should_move: false, events: []}, summary: There is no meeting on 2026-03-06 with “barbecue” in its title.}
  - name: does not count an all-day event beside a meeting
    tier: edge
    arguments: *friday
    given: &fair {files: {calendars/town.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Spring fair\nDTSTART;VALUE=DATE:20260306\nEND:VEVENT\nEND:VCALENDAR\n"}}
    expect: {output: {events: [{title: Spring fair}, {title: Picnic}], suggestions: *free}, summary: consider moving “Picnic”.}
  - name: advises on an all-day event that is asked for by its title, with no times
    tier: edge
    arguments: {<<: *friday, title: fair}
    given: *fair
    expect: {output: {should_move: true, suggestions: [], answer: "Rain is unlikely in Beijing tomorrow. Rain is likely on 2026-03-06, so consider moving “Spring fair”."}}
  - name: keeps to the calendar that is named, but suggests times that are free in all
    arguments: {<<: *friday, calendar: home}
    given: {files: {calendars/home.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Tennis\nDTSTART:20260306T150000\nDURATION:PT1H\nEND:VEVENT\nEND:VCALENDAR\n"}}
    expect: {output: {events: [{title: Tennis}], suggestions: [2026-03-10 15:30, 2026-03-11 15:00, 2026-03-12 15:00]}}
  - name: gives times in the zone that is asked for
    arguments: {<<: *friday, timezone: Asia/Tokyo, calendar: home}
    given: {files: {calendars/home.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Tennis\nDTSTART:20260306T020000Z\nDURATION:PT1H\nEND:VEVENT\nEND:VCALENDAR\n"}}
    expect: {output: {events: [{start: 2026-03-06T11:00:00+09:00}], suggestions: [2026-03-10 11:00, 2026-03-11 11:00, 2026-03-12 11:00]}}
  - name: says so when no day is free
    tier: edge
    arguments: *friday
    given: {files: {calendars/home.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Leave\nTRANSP:OPAQUE\nDTSTART;VALUE=DATE:20260309\nDURATION:P3W\nEND:VEVENT\nEND:VCALENDAR\n"}}
    expect: {output: {should_move: true, suggestions: []}, summary: "Free times with no rain forecast: none in two weeks."}
  - name: gives no advice beyond the forecast
    tier: edge
    arguments: {city: Beijing, date: 2026-04-10}
    expect: {output: {should_move: false, meeting_day: null}, summary: "With no forecast for 2026-04-10, it cannot be said whether to move “Garden party”."}
  - name: does not take a gap in the forecast for a dry day, in Chinese
    tier: edge
    arguments: {city: 北京, date: 明天, language: zh}
    given: {http: [{url: *forecast, body: {daily: {<<: *daily, precipitation_probability_max: [0, null], precipitation_sum: [0, null]}}}]}
    expect: {output: {should_move: false, answer: 目前没有北京明天的降雨预报。2026-03-05 还没有预报，无法判断“Site visit”是否需要改期。}}
  - name: outlasts one bad gateway
    tier: edge
    arguments: *friday
    given: {http: [{url: *forecast, status: 502, times: 1}]}
    expect: {output: {should_move: true, suggestions: *free}, that: "requests | selectattr('query.daily') | list | length == 2"}
  - name: gives no advice from seasonal averages
    tier: edge
    arguments: *friday
    given: {http: [{url: *forecast, status: 500}]}
    expect:
      state: degraded
      output: {should_move: false, answer: "There is no forecast of rain for Beijing tomorrow. With no forecast for 2026-03-06, it cannot be said whether to move “Picnic”."}
      summary: Seasonal averages, not a forecast.
  - name: asks which of a wet day's two meetings is meant
    arguments: {city: Beijing, date: monday}
    expect: {problem: MEETING_UNCLEAR, message: "“户外团建” at 10:00, “Roof check” at 16:00", state: needs_input}
  - {name: asks about an unknown city, arguments: {city: Nowhereton, date: friday}, expect: {problem: CITY_UNKNOWN, message: Nowhereton, state: needs_input}}
  - {name: refuses what is not a day, arguments: {city: Beijing, date: someday}, expect: {problem: PARAM_INVALID, message: is not a day}}
  - name: reports the outage for a city that has no averages
    arguments: {city: Harbin, date: friday}
    given: {http: [{url: *search, status: 503}]}
    expect: {problem: SKILL_UNAVAILABLE, message: "503", state: failed}
  - name: does not call a day free without saying that an event could not be read
    tier: edge
    arguments: {city: Beijing, date: saturday}
    given: {files: {calendars/odd.ics: "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:soon\nEND:VEVENT\nEND:VCALENDAR\n"}}
    expect: {summary: "There is no meeting on 2026-03-07. Events that could not be read: 1."}
