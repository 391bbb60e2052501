"""What the console's ticket and call pages tell a person, in headless Chromium."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import dev, skillet
from playwright.sync_api import Page, expect
from test_console import call, press

CHECKOUT = """name: checkout
version: 1.0.0
description: Checks an order out.
execution:
  steps:
    - {name: reserve, type: skill, config: {skill: probe}}
    - name: payment
      type: parallel
      config:
        steps:
          - {name: charge, type: skill, effects: irreversible, config: {skill: probe, arguments: {action: panic}}}
    - {name: ship, type: skill, config: {skill: pay, arguments: {payee: depot}}}
"""


@pytest.fixture(scope="module")
def shop(skills: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    root = tmp_path_factory.mktemp("shop")
    for name in ("probe", "pay", "pay_large"):
        shutil.copytree(skills / name, root / name)
    (root / "checkout").mkdir()
    (root / "checkout/skill.yaml").write_text(CHECKOUT)
    with dev(root, tmp_path_factory.mktemp("data")) as ready:
        yield ready["server"]


def open_ticket(page: Page, shop: str, request_id: str) -> None:
    while (found := skillet("get", request_id, "--server", shop))["state"] != "awaiting_human":
        assert found["state"] in ("queued", "running")
    page.goto(f"{shop}/console/tickets/{found['ticket_id']}")


def test_a_ticket_offers_the_step_in_doubt_and_keeps_what_came_before(page: Page, shop: str) -> None:
    id = call(shop, "checkout", {}, "--no-wait", "--request-id", "order")["invocation_id"]
    open_ticket(page, shop, "order")
    page.get_by_label("Note").last.fill("The bank has no trace.")
    press(page, "Run again")
    expect(page.locator("main")).to_contain_text("the probe gave up")

    open_ticket(page, shop, "order")
    earlier = page.locator(".card").filter(has_text="The bank has no trace.")
    expect(earlier).to_contain_text("rerun by anonymous")
    expect(earlier.locator("pre")).to_contain_text("the probe gave up")
    options = ["the step charge; run the rest", "the whole call; never run ship"]
    expect(page.locator("select option")).to_have_text(options)
    page.get_by_label("Output, as JSON").fill('{"paid": true}')
    press(page, "Give this output")
    steps = skillet("get", "order", "--wait", "--server", shop)["steps"]
    assert (steps[-1]["name"], steps[-1]["state"]) == ("ship", "succeeded")

    page.goto(f"{shop}/console/calls/{id}")
    expect(page.locator(".timeline")).to_contain_text("output given by anonymous")


def test_a_page_that_is_out_of_date_stops_nothing_and_says_so(page: Page, shop: str) -> None:
    id = call(shop, "pay_large", {"payee": "a"})["invocation_id"]
    page.goto(f"{shop}/console/calls/{id}")
    skillet("confirm", id, "--no-wait", "--server", shop)
    press(page, "Cancel the call")
    expect(page.get_by_role("alert")).to_have_text("Not cancelled: anonymous had already confirmed the call.")
    assert skillet("get", id, "--wait", "--server", shop)["state"] == "succeeded"
    page.goto(f"{shop}/console/calls/{id}")
    rows = ["Waiting for a person", "Confirmed", "Queue", "Attempt 1", "Ended"]
    expect(page.locator(".timeline b")).to_have_text(rows)

    id = call(shop, "pay_large", {"payee": "b"})["invocation_id"]
    page.goto(f"{shop}/console/calls/{id}")
    skillet("cancel", id, "--server", shop)
    press(page, "Confirm")
    expect(page.get_by_role("alert")).to_have_text("Not confirmed: anonymous had already cancelled the call.")
