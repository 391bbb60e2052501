"""The bundled skills for spreadsheets, on workbooks that another library writes and reads."""

import json
from datetime import datetime

import openpyxl
from conftest import ROOT, skillet

DOCUMENTS = ROOT / "skills-wasm/documents"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def march(day):
    return datetime.fromisoformat(f"2026-03-{day:02}")


def test_a_workbook_is_reconciled_with_a_csv_file_and_a_formula_stays_text(tmp_path):
    entries = [
        ["某银行对账单"],
        [],
        [None, "交易日期", "流水号", "金额", "余额"],
        [None, march(2), 1001, 0.1 + 0.2, 5],
        [],
        [None, "2026/3/5", "1002", "-1,200.50", 6],
        [None, "合计", None, -1200.2],
    ]
    statement = workbook(tmp_path / "bank.xlsx", 封面=[["账户", "6222"]], 明细=entries)
    ledger = "Date\tRef\tMemo\tAmount\n2026-03-02\t001001\ta\t0.30\n2026-03-05\t1002\t=1+1\t-1200.05\n"
    (tmp_path / "ledger.txt").write_text(ledger, encoding="utf-16")
    files = ["--upload", f"statement={statement}", "--upload", f"ledger={tmp_path / 'ledger.txt'}"]
    ran = skillet("run", DOCUMENTS / "statement_reconcile", *files, "--download", tmp_path)

    assert [ran["output"][key] for key in ("matched", "amount_differs", "difference")] == [1, 1, "-0.45"]
    _, row = openpyxl.load_workbook(tmp_path / "differences.xlsx")["Differences"].rows
    assert [cell.value for cell in row[:5]] == ["Amount differs", -0.45, 6, march(5), -1200.5]
    assert (row[-1].value, row[-1].data_type) == ("=1+1", "s")


def test_a_query_asks_which_of_two_sheets_is_meant(tmp_path):
    rows = [["Item", "Cost"], ["tea", 0.1], ["tea", 0.2]]
    file = workbook(tmp_path / "costs.xlsx", March=rows, April=[*rows, ["rice", 1]])

    def total(**options):
        arguments = json.dumps({"sum": ["Cost"], "options": options})
        return skillet("run", DOCUMENTS / "table_query", "--upload", f"file={file}", "--args", arguments)

    assert '"March", "April"' in total()["question"]
    assert total(sheet="march")["output"]["rows"] == [[0.3, 2]]


def test_a_merged_label_holds_for_its_rows_and_a_formula_with_no_result_is_refused(tmp_path):
    file = workbook(
        tmp_path / "costs.xlsx", Costs=[["Team", "Item", "Cost"], ["Sales", "a", 10], [None, "b", 20]]
    )
    book = openpyxl.load_workbook(file)
    book.active.merge_cells("A2:A3")

    def totals():
        book.save(file)
        arguments = json.dumps({"group_by": [{"column": "Team"}], "sum": ["Cost"]})
        return skillet("run", DOCUMENTS / "table_query", "--upload", f"file={file}", "--args", arguments)

    assert totals()["output"]["rows"] == [["Sales", 30, 2]]
    book.active["C3"] = "=C2*2"
    assert "no saved result" in totals()["problem"]["fix"]
