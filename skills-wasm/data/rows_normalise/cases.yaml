cases:
  - name: gives both sides one spelling
    arguments:
      source: {columns: [ID, Day], rows: [{ID: 1, Day: 2026-03-04}], truncated: false}
      target: {columns: [id, DAY], rows: [{id: 1, DAY: 2026年3月4日}], truncated: false}
    expect: {output: {source: &alike {columns: [id, day], rows: [{id: 1, day: 2026-03-04}]}, target: *alike}}
  - name: an empty table keeps its columns
    tier: edge
    arguments: {source: &none {columns: [v], rows: [], truncated: false}, target: *none}
    expect: {output: {source: *none, target: *none}}
  - name: lowers names in any script, keeps their order, and leaves the case of values
    arguments: {source: {columns: [订单ID, ÉTAT, 金额], rows: [{订单ID: A-1, ÉTAT: Payé, 金额: 5}], truncated: false}, target: *none}
    expect:
      output: {source: {columns: [订单id, état, 金额]}}
      that: "output.source.rows == [{'订单id': 'A-1', 'état': 'Payé', '金额': 5}]"
  - name: says which side was cut short
    arguments: {source: *none, target: {<<: *none, truncated: true}}
    expect: {output: {source: {truncated: false}, target: {truncated: true}}}
  - name: takes a query's whole output, and passes on only the table
    arguments: {source: {<<: *none, row_count: 0, max_rows: 1000, rows_affected: null}, target: *none}
    expect: {that: "output.source == {'columns': ['v'], 'rows': [], 'truncated': false}"}
  - name: pads dates with dashes, slashes or dots
    arguments: {source: {<<: *none, rows: [{v: 2026-3-4}, {v: 2026/03/4}, {v: 2026.12.1}]}, target: &dates {<<: *none, rows: [{v: 2026-01-01}]}}
    expect: {output: {source: {rows: [{v: 2026-03-04}, {v: 2026-03-04}, {v: 2026-12-01}]}}}
  - name: reads a Chinese date with a time
    arguments: {source: {<<: *none, rows: [{v: "2026年12月31日 8:05:09"}]}, target: *dates}
    expect: {output: {source: {rows: [{v: "2026-12-31 08:05:09"}]}}}
  - name: finds a date inside spaces
    tier: edge
    arguments: {source: {<<: *none, rows: [{v: " 2026/3/4 "}]}, target: *dates}
    expect: {output: {source: {rows: [{v: 2026-03-04}]}}}
  - name: a T becomes a space, and missing seconds are 0
    arguments: {source: {<<: *none, rows: [{v: "2026-03-04T09:30:15"}, {v: "2026-03-04T09:30"}]}, target: *none}
    expect: {output: {source: {rows: [{v: "2026-03-04 09:30:15"}, {v: "2026-03-04 09:30:00"}]}}}
  - name: midnight is its date alone, but a second later is not
    tier: edge
    arguments: {source: {<<: *none, rows: [{v: "2026-03-04 00:00:00.000"}, {v: "2026-03-04 00:00:01"}]}, target: *none}
    expect: {output: {source: {rows: [{v: 2026-03-04}, {v: "2026-03-04 00:00:01"}]}}}
  - name: each spelling of an offset gives UTC
    arguments: {source: {<<: *none, rows: [{v: "2026-03-04T09:00:00+08:00"}, {v: "2026-03-04 09:00:00+08"}, {v: "2026-03-04 06:30:00 +0530"}, {v: "2026-03-04T01:00:00Z"}]}, target: *none}
    expect: {output: {source: {rows: [{v: &utc "2026-03-04 01:00:00"}, {v: *utc}, {v: *utc}, {v: *utc}]}}}
  - name: an offset after a time with no seconds gives UTC too
    tier: edge
    arguments: {source: {<<: *none, rows: [{v: "2026-03-04T09:00+08:00"}, {v: "2026-03-04T01:00Z"}]}, target: *none}
    expect: {output: {source: {rows: [{v: *utc}, {v: *utc}]}}}
  - name: an offset can change the year
    tier: edge
    arguments: {source: {<<: *none, rows: [{v: "2025-12-31T20:30:00-05:00"}]}, target: *none}
    expect: {output: {source: {rows: [{v: "2026-01-01 01:30:00"}]}}}
  - name: it is midnight in UTC that counts
    tier: edge
    arguments: {source: {<<: *none, rows: [{v: "2026-03-04T08:00:00+08:00"}, {v: "2026-03-04T00:00:00+08:00"}]}, target: *none}
    expect: {output: {source: {rows: [{v: 2026-03-04}, {v: "2026-03-03 16:00:00"}]}}}
  - name: fractions of a second are kept, in one spelling
    tier: edge
    arguments: {source: {<<: *none, rows: [{v: "2026-03-04 09:00:00.5"}, {v: "2026-03-04 09:00:00.500000"}, {v: "2026-03-04 09:00:00.000001"}]}, target: *none}
    expect: {output: {source: {rows: [{v: &half "2026-03-04 09:00:00.500"}, {v: *half}, {v: "2026-03-04 09:00:00.000001"}]}}}
  - name: 29 February is a date only in a leap year
    tier: edge
    arguments: {source: {<<: *none, rows: [{v: 2024/2/29}, {v: 2026/2/29}]}, target: *dates}
    expect: {output: {source: {rows: [{v: 2024-02-29}, {v: 2026/2/29}]}}}
  - name: leaves a date whose year is last or short
    tier: edge
    arguments: {source: {<<: *none, rows: &unclear [{v: 03/04/2026}, {v: 26/3/4}]}, target: *dates}
    expect: {output: {source: {rows: *unclear}}}
  - name: leaves a date with words or an impossible time after it
    tier: edge
    arguments: {source: {<<: *none, rows: &worded [{v: 2026/3/4 发货}, {v: "2026/3/4 25:00"}]}, target: *dates}
    expect: {output: {source: {rows: *worded}}}
  - name: leaves codes and amounts that are texts
    tier: edge
    arguments: {source: {<<: *none, rows: &codes [{v: "007"}, {v: "20260304"}, {v: "2026.10"}]}, target: *dates}
    expect: {output: {source: {rows: *codes}}}
  - name: does not look inside a JSON value
    tier: edge
    arguments: {source: {<<: *none, rows: &nested [{v: [" a ", true]}, {v: {Day: 2026/3/4}}]}, target: *none}
    expect: {output: {source: {rows: *nested}}}
  - name: a number keeps every digit
    tier: edge
    arguments: '{"source": {"columns": ["v"], "rows": [{"v": 12345678901234567890.01}], "truncated": false}, "target": {"columns": [], "rows": [], "truncated": false}}'
    expect: {that: "output.source.rows[0].v is number", summary: "12345678901234567890.01"}
  - name: refuses two columns that differ only in case
    arguments: {source: *none, target: {<<: *none, columns: [Total, id, TOTAL]}}
    expect: {problem: PARAM_INVALID, message: Two columns are named `total`}
  - name: refuses a table with no rows field
    arguments: {source: {columns: [v], truncated: false}, target: *none}
    expect: {problem: PARAM_INVALID, message: rows}
  - name: needs both sides
    arguments: {source: *none}
    expect: {problem: PARAM_MISSING, message: target}
  - name: leaves texts, their spaces, booleans and null as they are
    arguments: {source: {<<: *none, rows: &plain [{v: " Ann  Lee\t"}, {v: "  "}, {v: true}, {v: null}]}, target: *dates}
    expect: {output: {source: {rows: *plain}}}
  - name: a column in which neither side has an ISO date holds no dates
    tier: edge
    arguments: {source: &versions {<<: *none, rows: [{v: 2026.3.1}, {v: 2026.03.01}]}, target: *none}
    expect: {output: {source: *versions}}
