name: statement_reconcile
version: 1.0.0
domain: finance
author: skillet
description: >-
  Reconciles a bank statement with a ledger, each an Excel or CSV file. Matches their entries by amount, date and
  reference, and returns a summary and a workbook of the differences.
  核对银行对账单与账簿（Excel 或 CSV），按金额、日期和流水号逐笔匹配，返回汇总和差异表。
negative_description: Not for comparing databases, or for filtering and summing one spreadsheet.
trigger_hint: bank reconciliation, bank statement, ledger, cash book, 银行对账、对账单、流水、未达账项
examples:
  - Reconcile March's bank statement against our books
  - Which payments are on the statement but not in the ledger?
  - The bank balance and the cash book disagree, find out why
  - 帮我把银行流水和账本对一下
  - 这个月的对账单和日记账有哪些对不上
input_schema:
  type: object
  additionalProperties: false
  required: [statement, ledger]
  properties:
    statement: {type: string, format: file, description: "The bank's statement: XLSX, XLS, ODS or CSV."}
    ledger: {type: string, format: file, description: Your own entries for the same account.}
    days: {type: integer, default: 3, minimum: 0, maximum: 366, description: How many days the dates of a match may be apart.}
    opposite_signs: {type: boolean, description: Whether the ledger's signs are the reverse of the statement's. Give it only when asked.}
    statement_options: &options
      type: object
      description: How to read that file. Give a field only when the skill asks for it.
      additionalProperties: false
      properties:
        sheet: {type: string, maxLength: 100, description: The sheet's name.}
        date: {type: string, maxLength: 200, description: The name of the dates' column.}
        amount: {type: string, maxLength: 200, description: The name of the amounts' column.}
        debit: {type: string, maxLength: 200, description: The name of the debits' column.}
        credit: {type: string, maxLength: 200, description: The name of the credits' column.}
        direction: {type: string, maxLength: 200, description: The name of the column that says debit or credit.}
        reference: {type: string, maxLength: 200, description: The name of the references' column.}
        date_order: {enum: [dmy, mdy, ymd], description: The order of day and month and year.}
        decimal_mark: {enum: [point, comma], description: What stands before the cents.}
        encoding: {type: string, maxLength: 40, description: "A CSV file's encoding, such as gbk."}
        separator: {enum: [",", ";", "\t", "|"], description: A CSV file's separator.}
    ledger_options: *options
output_schema:
  statement_entries: {type: integer, required: true}
  ledger_entries: {type: integer, required: true}
  matched: {type: integer, required: true}
  amount_differs: {type: integer, required: true, description: Pairs with one reference and two amounts.}
  date_differs: {type: integer, required: true, description: "Pairs with one reference and amount, too many days apart."}
  only_in_statement: {type: integer, required: true}
  only_in_ledger: {type: integer, required: true}
  statement_total: {type: string, required: true}
  ledger_total: {type: string, required: true}
  difference: {type: string, required: true, description: The statement's total less the ledger's.}
  notes: {type: array, items: {type: string}, required: true, description: How the files were read.}
  workbook: {type: string, format: file, required: true, description: "Each difference, with its rows in both files."}
result_summarizer: >-
  {{ output.matched }} of the statement's {{ output.statement_entries }} entries match.
  {{ output.amount_differs }} differ in amount and {{ output.date_differs }} in date.
  {{ output.only_in_statement }} are only in the statement, and {{ output.only_in_ledger }} only in the ledger.
  The totals differ by {{ output.difference }}.
timeout_seconds: 120
limits: {fuel: 500e9, memory: 512MiB}
