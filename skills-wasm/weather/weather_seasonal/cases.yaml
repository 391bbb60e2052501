given: {now: 2026-03-04T09:00:00+08:00}
cases:
  - name: gives the averages of the month that is asked for
    arguments: {city: Beijing, from: 2026-07-15, forecast_days: 1}
    expect: {output: {place: {name: Beijing}, days: [{date: 2026-07-15, high: 32, low: 23, month_precipitation_mm: 170}]}}
  - name: gives three days from today by default
    arguments: {city: Shanghai}
    expect: {output: {days: [{date: 2026-03-04, high: 14, low: 7}, {date: 2026-03-05}, {date: 2026-03-06}]}}
  - name: never says whether it will rain, even in the wettest month
    arguments: {city: Hong Kong, from: 2026-06-10, forecast_days: 1}
    expect: {output: {days: [{rain: null, month_precipitation_mm: 490}], source: rounded monthly averages}}
  - name: sums up the first day, with its frost
    arguments: {city: Beijing, from: 2026-01-31}
    expect: {output: {days: [{low: -7}, {low: -4}, {low: -4}]}, summary: "Beijing is usually -7 to 2°C at this time of year, with about 0 mm"}
  - name: names the city in Chinese when asked in Chinese
    arguments: {city: 成都, forecast_days: 1}
    expect: {output: {place: {name: 成都}, days: [{high: 16, low: 9}]}}
  - name: has winter in July in Sydney
    arguments: {city: Sydney, from: 2026-07-01, forecast_days: 1}
    expect: {output: {days: [{high: 18, low: 9}]}}
  - name: reads pinyin, and answers in English
    arguments: {city: xinjiapo, forecast_days: 1}
    expect: {output: {place: {name: Singapore}, days: [{high: 32, low: 25}]}}
  - {name: drops a trailing 市, tier: edge, arguments: {city: 上海市}, expect: {output: {place: {name: 上海}}}}
  - {name: drops a trailing shi, tier: edge, arguments: {city: Chengdu Shi}, expect: {output: {place: {name: Chengdu}}}}
  - {name: reads traditional characters, tier: edge, arguments: {city: 臺北}, expect: {output: {place: {name: 台北}}}}
  - {name: ignores tone marks, tier: edge, arguments: {city: Dōngjīng}, expect: {output: {place: {name: Tokyo}}}}
  - {name: ignores case and spacing, tier: edge, arguments: {city: " HONGKONG "}, expect: {output: {place: {name: Hong Kong}}}}
  - name: goes from December's averages to January's at the new year
    tier: edge
    arguments: {city: Tokyo, from: 2026-12-31, forecast_days: 2}
    expect: {output: {days: [{date: 2026-12-31, high: 12, low: 4}, {date: 2027-01-01, high: 10, low: 1}]}}
  - name: counts a leap day as February
    tier: edge
    arguments: {city: London, from: 2028-02-28}
    expect: {output: {days: [{high: 9}, {date: 2028-02-29, high: 9}, {date: 2028-03-01, high: 12}]}}
  - name: reaches sixteen days
    tier: edge
    arguments: {city: Taipei, forecast_days: 16}
    expect: {that: [output.days | length == 16, "output.days[-1].date == '2026-03-19'"]}
  - name: raises zero days to one
    tier: edge
    arguments: {city: Taipei, forecast_days: 0}
    expect: {output: {days: [{date: 2026-03-04, high: 23}]}}
  - name: today is the city's, when UTC is still in the last month
    tier: edge
    arguments: {city: 北京, forecast_days: 1}
    given: {now: 2026-03-31T16:00:00Z}
    expect: {output: {days: [{date: 2026-04-01, high: 21}]}}
  - name: today in London is not the caller's in Beijing
    tier: edge
    arguments: {city: 伦敦, forecast_days: 1}
    given: {now: 2026-03-01T07:00:00+08:00}
    expect: {output: {days: [{date: 2026-02-28, high: 9}]}}
  - name: Tokyo's day begins an hour before Beijing's
    tier: edge
    arguments: {city: 东京, forecast_days: 1}
    given: {now: 2026-03-04T23:00:00+08:00}
    expect: {output: {days: [{date: 2026-03-05}]}}
  - name: takes a first day in the past
    tier: edge
    arguments: {city: London, from: 1999-10-05, forecast_days: 1}
    expect: {output: {days: [{date: 1999-10-05, high: 16, low: 9}]}}
  - name: takes a null first day as today
    tier: edge
    arguments: {city: 悉尼, from: null, forecast_days: 1}
    expect: {output: {days: [{date: 2026-03-04, high: 26}]}}
  - name: lists the cities that it knows
    arguments: {city: Harbin}
    expect: {problem: CITY_UNKNOWN, message: "Beijing, Shanghai, Chengdu, Hong Kong, Taipei, Singapore, Tokyo, London, Sydney"}
  - name: does not take London in Ontario for London
    arguments: {city: "London, Ontario"}
    expect: {problem: CITY_UNKNOWN, message: 'no averages for "London, Ontario"'}
  - name: refuses a day that does not exist
    arguments: {city: Beijing, from: 2026-02-30}
    expect: {problem: PARAM_INVALID, message: from}
