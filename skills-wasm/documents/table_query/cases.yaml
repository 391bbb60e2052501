given:
  uploads:
    file: |
      Date,Supplier,Code,Amount,Note
      2026-01-15,Acme,007,0.10,
      2026-01-20,Bolt,7,1200.50,urgent
      2026-02-03,Acme,007,0.20,paid late
cases:
  - name: shows the columns and rows
    expect:
      output: {columns: [Date, Supplier, Code, Amount, Note], result_rows: 3, workbook: null}
      that: output.rows[1] == ['2026-01-20', 'Bolt', '7', 1200.5, 'urgent']
  - name: adds up exactly
    arguments: &total {sum: [Amount]}
    expect: {output: &all {rows: [[1200.8, 3]]}, summary: 3 of 3 rows were kept}
  - name: groups by a column
    arguments: {group_by: [{column: supplier}], sum: [amount]}
    expect: {output: {rows: [[Acme, 0.3, 2], [Bolt, 1200.5, 1]]}}
  - name: groups by month
    arguments: {group_by: [{column: Date, period: month}]}
    expect: {output: {rows: [[2026-01, 2], [2026-02, 1]]}}
  - name: compares texts without regard to case
    arguments: {where: [{column: Supplier, value: ACME}]}
    expect: {output: {rows_kept: 2}}
  - name: compares numbers
    arguments: {where: [{column: Amount, op: gt, value: 0.1}]}
    expect: {output: {rows_kept: 2}}
  - name: compares dates
    arguments: {where: [{column: Date, op: ge, value: 2026-01-20}, {column: Date, op: lt, value: 2026-02-01}]}
    expect: {output: {rows_kept: 1}}
  - name: finds a part of a text
    arguments: {where: [{column: Note, op: contains, value: late}]}
    expect: {output: {rows_kept: 1}}
  - name: finds empty cells
    arguments: {where: [{column: Note, op: empty}]}
    expect: {output: {rows_kept: 1}}
  - name: a code keeps its zeros
    tier: edge
    arguments: {where: [{column: Code, value: "007"}]}
    expect: {output: {rows_kept: 2}}
  - name: a number does not match a code with zeros
    tier: edge
    arguments: {where: [{column: Code, value: "7"}]}
    expect: {output: {rows_kept: 1}}
  - name: the sum of no rows is zero
    tier: edge
    arguments: {where: [{column: Supplier, value: Nobody}], sum: [Amount]}
    expect: {output: {rows: [[0, 0]]}}
  - name: gives a long result as a workbook too
    arguments: {options: {order_by: Amount, descending: true, limit: 1}}
    expect:
      output: {result_rows: 3}
      that: ["output.rows | length == 1", "output.rows[0][1] == 'Bolt'", "files['out/result.xlsx'] > 1000"]
  - name: reads semicolons and decimal commas
    arguments: *total
    given: {uploads: {file: "Supplier;Amount\nAcme;0,10 €\nBolt;1 200,50 €\nAcme;0,20 €\n"}}
    expect: {output: *all}
  - name: reads Chinese headers, and leaves out the total
    arguments: {group_by: [{column: 部门}], sum: [金额]}
    given: {uploads: {file: "费用明细,,\n部门,事由,金额\n销售,差旅,¥100.50\n销售,餐费,２０\n合计,,120.50\n"}}
    expect: {output: {rows: [[销售, 120.5, 2]], rows_left_out: [5]}}
  - name: keeps a supplier whose name is Total
    tier: edge
    arguments: *total
    given: {uploads: {file: "Supplier,Note,Amount\nTotal,fuel,1200.50\nAcme,a,0.10\nAcme,b,0.20\n"}}
    expect: {output: *all}
  - name: asks about an amount with two readings
    arguments: *total
    given: &unclear {uploads: {file: "Supplier;Amount\nAcme;1.200\nBolt;15\n"}}
    expect: {problem: NEEDS_INPUT, message: options.decimal_mark}
  - name: takes the answer
    arguments: {sum: [Amount], options: {decimal_mark: comma}}
    given: *unclear
    expect: {output: {rows: [[1215, 2]]}}
  - name: lists the columns when one is not there
    arguments: {sum: [Price]}
    expect: {problem: PARAM_INVALID, message: '"Supplier", "Code"'}
  - name: does not add up texts
    arguments: {sum: [Supplier]}
    expect: {problem: PARAM_INVALID, message: Row 2}
  - name: names a row with a stray separator
    arguments: *total
    given: {uploads: {file: "Supplier,Amount\nAcme,1\nBolt, Inc,2\nCo,3\n"}}
    expect: {problem: PARAM_INVALID, message: Row 3}
  - name: leaves out a spreadsheet's subtotals
    arguments: *total
    given: {uploads: {file: "Supplier,No,Amount\nAcme,1,0.10\nAcme,2,0.20\nAcme Total,,0.30\n销售,3,1200.50\n销售 汇总,,1200.50\nTotal for All,,1200.80\n"}}
    expect: {output: *all, summary: were left out}
  - name: does not add up two currencies
    arguments: *total
    given: &mixed {uploads: {file: "Currency,Amount\nEUR,1.50\nUSD,2.50\nEUR,1.50\n"}}
    expect: {problem: PARAM_INVALID, message: Group by that column}
  - name: adds up each currency
    arguments: {group_by: [{column: Currency}], sum: [Amount]}
    given: *mixed
    expect: {output: {rows: [[EUR, 3, 2], [USD, 2.5, 1]]}}
  - name: takes years for the names of columns
    arguments: {sum: ["2025"]}
    given: {uploads: {file: "Item,2025,2026\ntea,1.50,2.50\nrice,1.00,2.00\n"}}
    expect: {output: {rows: [[2.5, 2]]}}
