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
  - name: ignores references that overlap by chance
    given: {uploads: {ledger: "Date,Ref,Amount\n2026-03-03,INV-3,-1200.5\n2026-03-15,INV-4,0.1\n2026-03-16,INV-5,0.2\n"}}
    expect: {output: *agree, that: "'are unrelated' in output.notes | last"}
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
    expect: {output: *agree, that: "'amount: 8.' in output.notes[1]"}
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
  - name: refuses a file with no header
    given: {uploads: {statement: "03/02/2026,-1200.50,Rent\n03/15/2026,0.10,Sale\n"}}
    expect: {problem: PARAM_INVALID, message: has no header}
  - name: takes signs from a column of directions, whatever its name
    given: {uploads: {statement: "Date,Amount,Type\n2026-03-02,1200.50,Withdrawal\n2026-03-15,0.10,Deposit\n2026-03-16,0.20,Deposit\n"}}
    expect: {output: *agree}
  - name: a name with both debit and credit is that of the direction
    given: {uploads: {statement: "Umsatz (ohne Soll/Haben-Kz);Soll/Haben-Kennzeichen;Datum\n1200,50;S;02.03.2026\n0,10;H;15.03.2026\n0,20;H;16.03.2026\n"}}
    expect: {output: *agree}
  - name: leaves out balances, dated totals and failed payments, under a header of two rows
    tier: edge
    given:
      uploads:
        ledger: |
          日期,摘要,发生额,,状态
          ,,借方,贷方,
          2026-03-01,Opening balance,900.00,,
          2026-03-02,房租,,1200.50,成功
          2026-03-15,货款,0.10,,成功
          2026-03-15,货款,7.00,,交易关闭
          2026-03-16,货款,0.20,,成功
          2026-03-31,本期合计,0.30,1200.50,
    expect: {output: *agree, that: "'3, 6, 8' in output.notes[2]"}
  - name: leaves out a row that is neither money in nor money out
    given: {uploads: {statement: "交易时间,收/支,金额\n2026-03-02 09:00,支出,1200.50\n2026-03-03 09:00,不计收支,5.00\n2026-03-15 09:00,收入,0.10\n2026-03-16 09:00,收入,0.20\n"}}
    expect: {output: *agree}
  - name: asks about a ledger whose signs are all reversed
    given: &reversed {uploads: {ledger: "Date,Amount\n2026-03-02,1200.50\n2026-03-15,-0.10\n2026-03-16,-0.20\n"}}
    expect: {problem: NEEDS_INPUT, message: opposite_signs}
  - name: reverses the signs when told to
    arguments: {opposite_signs: true}
    given: *reversed
    expect: {output: *agree}
