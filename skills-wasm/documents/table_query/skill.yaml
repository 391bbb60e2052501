name: table_query
version: 1.0.0
domain: finance
author: skillet
description: >-
  Filters, groups and sums the rows of an Excel or CSV file, with exact decimals. With only the file, it shows the
  columns and the first rows.
  对 Excel 或 CSV 表格进行筛选、分组和求和。
negative_description: Not for reconciling two files, or for querying a database.
trigger_hint: spreadsheet, xlsx, csv, pivot, total by, 表格、汇总、求和、透视
examples:
  - What did we spend with each supplier, in this spreadsheet?
  - Total the amounts in this CSV by month
  - Show the rows of this sheet that are over 5000
  - 按部门汇总一下这张表的金额
  - 把表格里状态是未付款的行筛出来
input_schema:
  type: object
  additionalProperties: false
  required: [file]
  properties:
    file: {type: string, format: file, description: "The table: XLSX, XLS, ODS or CSV."}
    where:
      type: array
      maxItems: 20
      description: The conditions that a row must all meet. Texts are compared without regard to case.
      items:
        type: object
        additionalProperties: false
        required: [column]
        properties:
          column: {type: string, maxLength: 200, description: Its name in the header.}
          op: {enum: [eq, ne, gt, ge, lt, le, contains, empty, not_empty], default: eq, description: The comparison.}
          value: {type: string, maxLength: 1000, description: "A text, a number such as 1234.5, or a date such as 2026-03-01."}
    group_by:
      type: array
      maxItems: 10
      description: The result has a row for each combination of these columns' values, with its count.
      items:
        type: object
        additionalProperties: false
        required: [column]
        properties:
          column: {type: string, maxLength: 200, description: Its name in the header.}
          period: {enum: [year, month, day], description: "For a column of dates, the period that makes a group."}
    sum: {type: array, maxItems: 20, items: {type: string, maxLength: 200}, description: The columns to add up.}
    options:
      type: object
      description: How to order the result, and how to read the file if the skill asks for that.
      additionalProperties: false
      properties:
        order_by: {type: string, maxLength: 200, description: A column of the result.}
        descending: {type: boolean, description: Whether the greatest comes first.}
        limit: {type: integer, minimum: 1, maximum: 1000, description: "The most rows to return, by default 50. A longer result also comes as a workbook."}
        sheet: {type: string, maxLength: 100, description: The sheet's name.}
        date_order: {enum: [dmy, mdy, ymd], description: The order of day and month and year.}
        decimal_mark: {enum: [point, comma], description: What stands before the decimals.}
        encoding: {type: string, maxLength: 40, description: "A CSV file's encoding, such as gbk."}
        separator: {enum: [",", ";", "\t", "|"], description: A CSV file's separator.}
output_schema:
  columns: {type: array, items: {type: string}, required: true}
  rows: {type: array, required: true}
  result_rows: {type: integer, required: true}
  rows_read: {type: integer, required: true}
  rows_kept: {type: integer, required: true}
  rows_left_out: {type: array, required: true, description: The numbers of the file's rows that hold a total or a note.}
  encoding: {type: string, nullable: true, description: "A CSV file's encoding, if it had to be guessed."}
  workbook: {type: string, format: file, nullable: true, description: "The whole result, if `rows` has only its start."}
result_summarizer: >-
  {{ output.rows_kept }} of {{ output.rows_read }} rows were kept, and the result has {{ output.result_rows }}.
  {%- if output.rows_left_out %} Rows with a total or a note were left out.{% endif %}
timeout_seconds: 120
limits: {fuel: 500e9, memory: 512MiB}
