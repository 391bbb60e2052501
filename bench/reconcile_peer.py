"""Writes a statement and a ledger, and reconciles them with pandas, as each line of its input orders."""

import json
import random
import sys
import time
from datetime import date, timedelta
from typing import Any

import pandas

COLUMNS = ["Date", "Reference", "Description", "Amount"]
DAYS = 3


def write(kind: str, rows: str) -> object:
    """One entry in fifty is in one file only, or has another amount or date there."""
    draw = random.Random(1)
    files: dict[str, list[Any]] = {"statement": [], "ledger": []}
    for number in range(int(rows)):
        day, cents = date(2026, 1, 1) + timedelta(draw.randrange(365)), draw.randrange(-900_000, 900_000)
        reference, payee, flaw = (
            f"INV-{number:07}",
            f"Supplier {draw.randrange(500)} Ltd",
            draw.randrange(200),
        )
        booked = day + timedelta(30 if flaw == 0 else draw.randrange(DAYS))
        if flaw != 1:
            files["statement"].append((booked, reference, f"Transfer {payee}", cents / 100))
        if flaw != 2:
            files["ledger"].append((day, reference, payee, (cents + (flaw == 3)) / 100))
    for name, entries in files.items():
        draw.shuffle(entries)
        table = pandas.DataFrame(entries, columns=COLUMNS)
        (table.to_csv if kind == "csv" else table.to_excel)(f"{name}.{kind}", index=False)
    return {}


def read(name: str, kind: str) -> Any:
    table = (
        pandas.read_csv(f"{name}.csv")
        if kind == "csv"
        else pandas.read_excel(f"{name}.xlsx", engine="calamine")
    )
    table["Date"], table["Row"] = pandas.to_datetime(table["Date"]), table.index + 2
    table["Cents"] = (100 * table["Amount"]).round().astype("int64")
    table["Reference"] = table["Reference"].str.strip().str.upper()
    return table


def reconcile(kind: str) -> object:
    start = time.perf_counter()
    both = read("statement", kind).merge(read("ledger", kind), "outer", "Reference", indicator="Side")
    paired, is_late = both["Side"] == "both", (both["Date_x"] - both["Date_y"]).dt.days.abs() > DAYS
    alike = paired & (both["Cents_x"] == both["Cents_y"])
    kinds = {
        "matched": alike & ~is_late,
        "date_differs": alike & is_late,
        "amount_differs": paired & ~alike,
        "only_in_statement": both["Side"] == "left_only",
        "only_in_ledger": both["Side"] == "right_only",
    }
    both[~kinds["matched"]].drop(columns=["Cents_x", "Cents_y"]).to_excel("differences.xlsx", index=False)
    return {
        "seconds": time.perf_counter() - start,
        "counts": {name: int(it.sum()) for name, it in kinds.items()},
    }


for order in sys.stdin:
    action, *words = order.split()
    print(json.dumps(write(*words) if action == "write" else reconcile(*words)), flush=True)
