"""The drill's check: prints the order of each refund in the shop's own ledger."""

import json
from urllib.request import urlopen

with urlopen("http://127.0.0.1:8642/refunds") as ledger:
    print(json.dumps([str(refund["order"]) for refund in json.load(ledger)]))
