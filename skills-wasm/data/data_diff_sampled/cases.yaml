given:
  databases:
    source:
      - &numbers create view numbers as with recursive n(id) as (select 1 union all select id + 1 from n where id < 1500) select id from n
      - create table 账单 (门店 text, 日期 text, 金额 real)
      - insert into 账单 values ('东城', '2026-03-01', 10.5), ('东城', '2026-03-02', 20.25), ('西城', '2026-03-01', 30)
    target:
      - *numbers
      - create table 账单 (门店 text, 日期 text, 金额 text)
      - insert into 账单 values ('东城', '2026年3月1日', '10.50'), ('东城', '2026/3/2', '20.26'), ('西城', '2026.3.1', '30.00')
cases:
  - name: reads the first 1,000 rows of each side
    arguments: &all {source_query: select id from numbers, key: [id], params: [], tolerance: 0}
    expect:
      output: {counts: {source_rows: 1000, target_rows: 1000, matched: 1000, not_compared: 0}, differences: []}
      summary: 1000 rows match, 0 differ and 0 were not compared.
  - name: the report says that it is a sample
    arguments: *all
    expect:
      that:
        - output.markdown is startingwith('# Data comparison (sample)\n')
        - "'Only the first 1,000 rows of each side were read.' in output.markdown"
        - "'0 found.' in output.markdown"
  - name: sees a change in row 1,000, and none in row 1,001
    tier: edge
    arguments: {<<: *all, source_query: "select id, 0 as v from numbers", target_query: "select id, id >= 1000 as v from numbers"}
    expect: {output: {counts: {matched: 999, changed: 1}, differences: [{kind: changed, key: "1000", column: v, source: 0, target: 1}]}}
  - name: rows whose partners may come later are not called missing
    arguments: &shifted {<<: *all, target_query: select id from numbers where id > 10}
    expect:
      output: {counts: {matched: 990, not_compared: 20, only_in_source: 0, only_in_target: 0}, differences: []}
      summary: 990 rows match, 0 differ and 20 were not compared.
  - name: the report has a table of the counts
    arguments: *shifted
    expect: {that: "'| 1000 | 1000 | 990 | 0 | 0 | 0 | 0 | 20 |' in output.markdown"}
  - name: a target of exactly 1,000 rows is whole, so a row can be missing from it
    tier: edge
    arguments: &lost {<<: *all, target_query: select id from numbers where id <> 7 limit 1000}
    expect: {output: {counts: {matched: 999, not_compared: 1}, differences: [{kind: only in source, key: "7"}]}}
  - name: a target of 1,001 rows is not
    tier: edge
    arguments: {<<: *all, target_query: select id from numbers where id <> 7 limit 1001}
    expect: {output: {counts: {matched: 999, not_compared: 2}, differences: []}}
  - name: a row can be missing from a short source
    arguments: {<<: *all, source_query: select id from numbers limit 998, target_query: select id from numbers}
    expect: {output: {counts: {matched: 998, not_compared: 0}, differences: [{kind: only in target, key: "999"}, {kind: only in target, key: "1000"}]}}
  - name: the summary tells of rows that are known to be missing
    arguments: *lost
    expect: {output: {counts: {only_in_source: 1, only_in_target: 0}}, summary: "Only in the source: 1."}
  - name: an empty source lacks the whole sample
    tier: edge
    arguments: &empty {<<: *all, source_query: select id from numbers limit 0, target_query: select id from numbers}
    expect: {output: {counts: {source_rows: 0, only_in_target: 1000, not_compared: 0}}, summary: "Only in the target: 1000."}
  - name: the report shows 200 differences, and the output has them all
    tier: edge
    arguments: *empty
    expect:
      that:
        - output.differences | length == 1000
        - "'1000 found, first 200 shown.' in output.markdown"
        - "'| only in target | 200 |' in output.markdown and '| only in target | 201 |' not in output.markdown"
  - name: exactly 200 differences are all shown
    tier: edge
    arguments: {<<: *empty, target_query: select id from numbers limit 200}
    expect: {that: ["'200 found.' in output.markdown", "'first 200 shown' not in output.markdown"]}
  - name: the sample follows the query's order
    arguments: {<<: *all, source_query: "select id, 0 as v from numbers order by id desc", target_query: "select id, id in (1, 1500) as v from numbers order by id desc"}
    expect: {output: {counts: {matched: 999}, differences: [{key: "1500"}]}}
  - name: one pair in common is enough for a result
    tier: edge
    arguments: {<<: *all, source_query: select id from numbers, target_query: select id + 999 as id from numbers}
    expect: {output: {counts: {matched: 1, not_compared: 1998}}}
  - name: reports a repeated key in the sample
    arguments: {<<: *all, target_query: "select max(id, 2) as id from numbers"}
    expect:
      output: {counts: {matched: 998, duplicate_keys: 1, not_compared: 1}, differences: [{kind: rows with this key, key: "2", source: 1, target: 2}]}
      summary: "Keys with more than one row: 1."
  - name: compares small Chinese tables in full, by two columns and across spellings
    arguments: &bills {<<: *all, source_query: select * from 账单, key: [门店, 日期]}
    expect:
      output: {counts: {matched: 2, changed: 1, not_compared: 0}, differences: [{key: "东城, 2026-03-02", column: 金额, source: 20.25, target: "20.26"}]}
      that: "'| changed | 东城, 2026-03-02 | 金额 | 20.25 | 20.26 |' in output.markdown"
  - name: applies the tolerance
    arguments: {<<: *bills, tolerance: 0.01}
    expect: {output: {counts: {matched: 3}, differences: []}}
  - name: binds the parameters on both sides
    arguments: {<<: *all, source_query: select id from numbers where id between $1 and $2, params: [1201, 1250]}
    expect: {output: {counts: {source_rows: 50, target_rows: 50, matched: 50}}}
  - name: needs no parameters and no tolerance
    tier: edge
    arguments: {source_query: select * from 账单, key: [门店, 日期]}
    expect: {output: {counts: {matched: 2, changed: 1}}}
  - name: compares columns whatever their case, and names those on one side only
    arguments: {<<: *all, source_query: "select 1 as ID, 2 as Qty, 3 as tax", target_query: "select 1 as id, 4 as QTY, 5 as 运费"}
    expect:
      output: {columns_not_compared: [tax, 运费], differences: [{column: qty, source: 2, target: 4}]}
      summary: "Not compared, being on one side only: tax, 运费."
  - name: a value cannot break the report's table
    tier: edge
    arguments: {<<: *all, source_query: "select 1 as id, 'a|b' as v", target_query: "select 1 as id, 'c' || char(10) || 'd' as v"}
    expect:
      output: {differences: [{source: "a|b", target: "c\nd"}]}
      that: >-
        '| changed | 1 | v | a\\|b | c d |' in output.markdown
  - name: the report keeps every digit of a long number
    tier: edge
    arguments: {<<: *all, source_query: "select 1 as id, 9007199254740993 as v", target_query: "select 1 as id, 9007199254740992 as v"}
    expect: {that: "'| 9007199254740993 | 9007199254740992 |' in output.markdown"}
  - name: gives no result when the two samples have no key in common
    arguments: {<<: *all, target_query: select id + 1000 as id from numbers}
    expect: {problem: INVALID_RESULT, message: valid_result}
  - name: names a key that is no column
    arguments: {<<: *bills, key: [单号]}
    expect: {problem: PARAM_INVALID, message: no column `单号`}
  - name: refuses a query whose parameter has no value
    arguments: {<<: *all, source_query: select id from numbers where id > $1}
    expect: {problem: DATABASE_ERROR, message: "`params` has 0"}
