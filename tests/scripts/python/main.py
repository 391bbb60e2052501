import json
import os
import urllib.request
from pathlib import Path

import helper
import httpx
import requests
import yaml

CLIENT = httpx.Client(follow_redirects=True)


def run(arguments, context):
    url, order = arguments.get("url", ""), {"item": "茶"}
    headers = {"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"}
    match arguments["action"]:
        case "urllib":
            with urllib.request.urlopen(
                urllib.request.Request(url, json.dumps(order).encode(), headers)
            ) as answer:
                return json.load(answer)
        case "requests":
            answer = requests.post(url, json=order, headers=headers, timeout=10)
            answer.raise_for_status()
            return answer.json()
        case "httpx":
            return CLIENT.post(url, json=order, headers=headers).raise_for_status().json()
        case "files":
            text = Path("/in/doc").read_text(encoding="utf-8-sig")
            Path("/out/upper.txt").write_text(text.upper(), encoding="utf-8")
            Path("/notes/copy.txt").write_text(text, encoding="utf-8")
            return {
                "upper": "/out/upper.txt",
                "parsed": yaml.safe_load(text),
                "notes": sorted(os.listdir("/notes")),
            }
    requests.utils.get_netrc_auth("http://127.0.0.1/")
    return helper.fail()
