given:
  uploads:
    statement: |
      Date,Reference,Description,Amount
      2026-03-02,INV-1,Rent,-1200.50
      2026-03-15,INV-2,Sale,0.10
      2026-03-16,INV-3,Sale,0.20
    ledger: |
      Date,Reference,Amount
      2026-03-02,INV-1,-1200.50
      2026-03-14,INV-2,0.10
      2026-03-16,INV-3,0.20
cases:
  - name: matches every entry, and adds up exactly
    expect:
      output: &agree {matched: 3, only_in_statement: 0, only_in_ledger: 0, statement_total: "-1200.20", difference: "0.00"}
      summary: 3 of the statement's 3 entries match
      that: files['out/differences.xlsx'] > 1000
  - name: sorts out each kind of difference
    given:
      uploads:
        ledger: "Date,Reference,Amount\n2026-03-02,INV-1,-1200.05\n2026-03-25,INV-2,0.10\n2026-03-16,INV-4,0.20\n"
    expect:
      output: {matched: 0, amount_differs: 1, date_differs: 1, only_in_statement: 1, only_in_ledger: 1, difference: "-0.45"}
  - name: with no days of leeway, the dates must be equal
    arguments: {days: 0}
    expect: {output: {matched: 2, date_differs: 1}}
  - name: uses an entry only once
    given:
      uploads:
        ledger: "Date,Reference,Amount\n2026-03-16,INV-3,0.20\n2026-03-16,INV-3,0.20\n"
    expect: {output: {matched: 1, only_in_statement: 2, only_in_ledger: 1}}
  - name: matches by amount and date where there is no reference
    given: {uploads: {ledger: "Date,Amount\n2026-03-03,-1200.5\n2026-03-15,0.1\n2026-03-16,0.2\n"}}
    expect: {output: *agree}
  - name: says when the files share no reference
    given: {uploads: {ledger: "Date,Ref,Amount\n2026-03-03,J1,-1200.5\n2026-03-15,J2,0.1\n2026-03-16,J3,0.2\n"}}
    expect: {output: *agree, that: "'share no reference' in output.notes | last"}
  - name: reads a German export
    given:
      uploads:
        statement: "Buchungstag;Referenz;Betrag\r\n02.03.2026;INV-1;-1.200,50\r\n15.03.2026;INV-2;0,10\r\n16.03.2026;INV-3;0,20\r\n"
    expect: {output: *agree}
  - name: reads an American export, with a negative in brackets
    given:
      uploads:
        statement: "Posted Date,Ref,Amount\n03/02/2026,inv-1,\"($1,200.50)\"\n03/15/2026,inv-2,$0.10\n03/16/2026,inv-3,$0.20\n"
    expect: {output: *agree}
  - name: reads Chinese headers and dates, with a column each for money out and in
    given:
      uploads:
        statement: "交易日期,流水号,支出金额,收入金额,余额\n2026年3月2日,INV-1,1200.50,,5\n2026年3月15日,INV-2,,0.10,5.1\n2026年3月16日,INV-3,,0.20,5.3\n"
    expect: {output: *agree}
  - name: reads GBK
    given: {uploads: {statement: {name: 流水.csv, base64: vbvS18jVxtoswffLrrrFLNWq0qosvfC27goyMDI2MDMwMixJTlYtMSy3v9fiLC0xMjAwLjUwCjIwMjYwMzE1LElOVi0yLLv1v+4sMC4xMAoyMDI2MDMxNixJTlYtMyy79b/uLDAuMjAK}}}
    expect: {output: *agree}
  - name: passes over a title, empty rows and a total
    tier: edge
    given:
      uploads:
        statement: "Statement for March,,\n,,\nDate,Reference,Amount\n2026-03-02,INV-1,-1200.50\n\n2026-03-15,INV-2,0.10\n2026-03-16,INV-3,0.20\nTotal,,-1200.20\n"
    expect: {output: *agree, that: "'left out: 1' in output.notes[1]"}
  - name: takes a ledger's debit for money that came in
    given:
      uploads:
        ledger: "Date,Reference,Debit,Credit\n2026-03-02,INV-1,,1200.50\n2026-03-15,INV-2,0.10,\n2026-03-16,INV-3,0.20,\n"
    expect: {output: *agree}
  - name: finds renamed columns by what they hold
    tier: edge
    given: {uploads: {ledger: "When,How much\n2026-03-02,-1200.50\n2026-03-15,0.10\n2026-03-16,0.20\n"}}
    expect: {output: *agree}
  - name: asks which of two columns has the amount
    given: &two {uploads: {ledger: "Date,A,B\n2026-03-02,1,-1200.50\n2026-03-15,2,0.10\n2026-03-16,3,0.20\n"}}
    expect: {problem: NEEDS_INPUT, message: ledger_options.amount}
  - name: takes the answer
    arguments: {ledger_options: {amount: B}}
    given: *two
    expect: {output: *agree}
  - name: asks about a date with two readings
    given: &unclear {uploads: {ledger: "Date,Amount\n02/03/2026,-1200.50\n"}}
    expect: {problem: NEEDS_INPUT, message: mean 2026-03-02 or 2026-02-03}
  - name: takes the order of dates
    arguments: {ledger_options: {date_order: dmy}}
    given: *unclear
    expect: {output: {matched: 1}}
  - name: asks about an amount with two readings
    given: {uploads: {ledger: "Date;Amount\n2026-03-02;1,200\n2026-03-03;15\n"}}
    expect: {problem: NEEDS_INPUT, message: decimal_mark}
  - name: names a cell that is no amount
    given: {uploads: {ledger: "Date,Amount\n2026-03-02,12.50\n2026-03-03,#REF!\n"}}
    expect: {problem: PARAM_INVALID, message: 'Row 3 of `ledger` has "#REF!"'}
  - name: refuses two currencies
    given: {uploads: {ledger: "Date,Amount,Currency\n2026-03-02,12.50,EUR\n2026-03-03,1.50,USD\n"}}
    expect: {problem: PARAM_INVALID, message: currency}
  - name: refuses an empty file
    given: {uploads: {ledger: ""}}
    expect: {problem: PARAM_INVALID, message: is empty}
  - name: refuses a PDF
    given: {uploads: {ledger: "%PDF-1.7\n"}}
    expect: {problem: PARAM_INVALID, message: neither a workbook nor CSV}
