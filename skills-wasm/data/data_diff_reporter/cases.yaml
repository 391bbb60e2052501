given:
  databases:
    source:
      - create table orders (id integer, day text, total real, note text)
      - >-
        insert into orders values (1, '2026-03-01', 19.9, 'gift'), (2, '2026-03-01', 100.5, 'rush'),
        (3, '2026-03-02', 42.25, null), (4, '2026-03-03', 8.5, 'lost')
      - &stock create table 库存 (仓库 text, 货号 text, 数量 integer)
      - insert into 库存 values ('北京', '甲', 10), ('北京', '乙', 5), ('上海', '甲', 7)
      - &numbers create view numbers as with recursive n(id) as (select 1 union all select id + 1 from n where id < 20001) select id from n
    target:
      - create table orders (ID text, Day text, Total text, Note text)
      - >-
        insert into orders values ('1', '2026/3/1', '19.90', 'gift'), ('2', '2026年3月1日', '100.51', 'rush'),
        ('3', '2026.3.2', '42.25', 'late'), ('5', '2026-03-04', '3.00', 'new')
      - *stock
      - insert into 库存 values ('上海', '甲', 6), ('北京', '乙', 5), ('北京', '甲', 10)
      - *numbers
cases:
  - name: counts matching, changed and missing rows
    arguments: &orders {source_query: select * from orders order by id, key: [id]}
    expect:
      output: {counts: {source_rows: 4, target_rows: 4, matched: 1, changed: 2, only_in_source: 1, only_in_target: 1, duplicate_keys: 0, not_compared: 0}}
      summary: 1 rows match, 2 differ, 1 are only in the source and 1 only in the target.
  - name: lists each difference with its values
    arguments: *orders
    expect:
      output:
        differences:
          - {kind: changed, key: "2", column: total, source: 100.5, target: "100.51"}
          - {kind: changed, key: "3", column: note, source: null, target: late}
          - {kind: only in source, key: "4"}
          - {kind: only in target, key: "5"}
  - name: the report has a table of counts and one of differences
    arguments: *orders
    expect:
      that:
        - output.markdown is startingwith('# Data comparison\n')
        - "'\n| 4 | 4 | 1 | 2 | 1 | 1 | 0 |\n' in output.markdown"
        - "'4 found.' in output.markdown"
        - "'| 2 | changed | total | 100.5 | 100.51 |\n| 3 | changed | note | *null* | late |\n| 4 | only in source |  |  |  |' in output.markdown"
  - name: a cent of tolerance covers a cent, and the report says so
    arguments: {source_query: "select id, total from orders where id = 2", key: [id], tolerance: 0.01}
    expect: {output: {counts: {matched: 1, changed: 0}}, that: "'Rows were matched by id. Numbers may differ by 0.01.' in output.markdown", summary: "Equal only within the tolerance: total."}
  - name: a tolerance just under a cent does not
    tier: edge
    arguments: {source_query: "select id, total from orders where id = 2", key: [id], tolerance: 0.0099}
    expect: {output: {counts: {matched: 0, changed: 1}}}
  - name: spelling is no difference, and none means no table of them
    arguments: {source_query: select * from orders where id = 1, key: [ID]}
    expect: {output: {counts: {matched: 1}, columns_not_compared: [], differences: []}, that: ["'0 found.' in output.markdown", "'| Key |' not in output.markdown"]}
  - name: pairs by a date that each side spells in its own way
    arguments: {source_query: select day from orders where cast(id as integer) between 2 and 3, key: [day]}
    expect: {output: {counts: {matched: 2}, differences: []}}
  - name: pairs Chinese tables by two columns
    arguments: {source_query: select * from 库存, key: [仓库, 货号]}
    expect:
      output: {counts: {matched: 2}, differences: [{key: "上海, 甲", column: 数量, source: 7, target: 6}]}
      that: "'Rows were matched by 仓库, 货号.' in output.markdown"
  - name: reports a key that does not identify a row
    arguments: {source_query: select * from 库存 where 仓库 = '北京', key: [仓库]}
    expect:
      output: {counts: {matched: 0, duplicate_keys: 1}, differences: [{kind: rows with this key, key: 北京, source: 2, target: 2}]}
      summary: "Keys with more than one row: 1."
  - name: compares totals by group
    arguments: {source_query: "select 仓库, sum(数量) as 合计 from 库存 group by 仓库", key: [仓库]}
    expect: {output: {counts: {source_rows: 2, matched: 1}, differences: [{key: 上海, column: 合计, source: 7, target: 6}]}}
  - name: runs a query of its own on the target
    arguments: {source_query: "select id, total from orders", target_query: "select no as id, cents / 100.0 as total from ledger", key: [id]}
    given: {databases: {target: ["create table ledger (no, cents)", "insert into ledger values (1, 1990), (2, 10050), (3, 4225), (4, 805)"]}}
    expect: {output: {counts: {matched: 3}, differences: [{key: "4", source: 8.5, target: 8.05}]}}
  - name: an empty target query means the same one
    tier: edge
    arguments: {source_query: select * from 库存, target_query: "", key: [仓库, 货号]}
    expect: {output: {counts: {target_rows: 3, matched: 2}}}
  - name: binds the parameters on both sides, by their numbers
    arguments: {source_query: select * from 库存 where 数量 > $2 and 仓库 = $1, params: [北京, 5], key: [货号]}
    expect: {output: {counts: {source_rows: 1, target_rows: 1, matched: 1}}}
  - name: a parameter with a quote in it is only a value
    tier: edge
    arguments: {source_query: "select $1 as id", target_query: "select $1 || '!' as id", params: ["O'Neil; --"], key: [id]}
    expect: {output: {differences: [{key: "O'Neil; --"}, {key: "O'Neil; --!"}]}}
  - name: names the columns on one side only, in the output, report and summary
    arguments: {source_query: "select 1 as id, 2 as tax", target_query: "select 1 as id, 3 as 运费", key: [id]}
    expect:
      output: {counts: {matched: 1}, columns_not_compared: [tax, 运费]}
      summary: "Not compared, being on one side only: tax, 运费."
      that: "'were not compared: tax, 运费.' in output.markdown"
  - name: one moment in two time zones is no difference
    arguments: {source_query: "select 1 as id, '2026-03-04T07:00:00+08:00' as at", target_query: "select 1 as id, '2026-03-03 23:00:00' as at", key: [id]}
    expect: {output: {counts: {matched: 1, changed: 0}}}
  - name: the report keeps every digit of a long number
    tier: edge
    arguments: {source_query: "select 1 as id, 9007199254740993 as v", target_query: "select 1 as id, 9007199254740992 as v", key: [id]}
    expect: {that: "'| 1 | changed | v | 9007199254740993 | 9007199254740992 |' in output.markdown"}
  - name: a value cannot break the report's table
    tier: edge
    arguments: {source_query: "select 1 as id, 'a|b' as v", target_query: "select 1 as id, '<b>' || char(10) || 'c' as v", key: [id]}
    expect:
      output: {differences: [{source: "a|b", target: "<b>\nc"}]}
      that: >-
        '| 1 | changed | v | a\\|b | \\<b\\> c |' in output.markdown
  - name: compares binary values
    tier: edge
    arguments: {source_query: "select 1 as id, x'00ff' as v", target_query: "select 1 as id, x'00fe' as v", key: [id]}
    expect: {output: {differences: [{source: '\x00ff', target: '\x00fe'}]}}
  - name: an empty target lacks every row
    tier: edge
    arguments: *orders
    given: {databases: {target: "create table orders (id, day, total, note)"}}
    expect: {output: {counts: {source_rows: 4, target_rows: 0, only_in_source: 4}, columns_not_compared: []}}
  - name: the report shows 200 differences, and the output has them all
    tier: edge
    arguments: {source_query: select id from numbers limit 201, target_query: select id from numbers limit 0, key: [id]}
    expect:
      that:
        - output.differences | length == 201
        - "'201 found, first 200 shown.' in output.markdown"
        - "'| 200 | only in source' in output.markdown and '| 201 | only in source' not in output.markdown"
  - name: compares 20,000 rows in full
    tier: edge
    arguments: {source_query: select id from numbers limit 20000, target_query: select id from numbers limit 19999, key: [id]}
    expect: {output: {counts: {matched: 19999, not_compared: 0}, differences: [{kind: only in source, key: "20000"}]}}
  - name: one row more, and it compares a sample with the same tolerance
    tier: edge
    arguments: {source_query: "select id, 1 as v from numbers", target_query: "select id, 1.5 as v from numbers", key: [id], tolerance: 0.5}
    expect:
      state: degraded
      problem: TOO_MANY_ROWS
      output: {counts: {source_rows: 1000, target_rows: 1000, matched: 1000}}
      summary: A sample of the first 1,000 rows of each side, not a full comparison.
  - name: names a key that the target lacks
    arguments: {source_query: select id from orders, target_query: select id as no from orders, key: [id]}
    expect: {problem: PARAM_INVALID, message: The target has no column `id`}
  - name: passes on why a query was refused
    arguments: {source_query: select id from orders, target_query: select id from invoices, key: [id]}
    expect: {problem: DATABASE_ERROR, message: "no such table: invoices"}
  - name: refuses a statement that writes
    arguments: {source_query: delete from orders, key: [id]}
    expect: {problem: CAPABILITY_DENIED, message: only reads}
  - name: does not call two empty results a match
    arguments: {source_query: select * from orders where 1 = 0, key: [id]}
    expect: {problem: INVALID_RESULT, message: valid_result}
