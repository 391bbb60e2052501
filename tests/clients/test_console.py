"""The console in headless Chromium."""

import json
import shutil
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from conftest import dev, skillet
from playwright.sync_api import Page, expect

MARKUP = '<img src=x onerror="alert(1)"></pre></textarea><b id=injected>'
expect.set_options(timeout=30_000)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def shows_markup_as_text(page):
    expect(page.locator("main")).to_contain_text("<b id=injected>")
    assert page.locator("#injected, img, script").count() == 0


def call(router, skill, arguments, *more):
    return skillet("invoke", skill, "--args", json.dumps(arguments), "--server", router, *more)


def open_ticket(page, router, name):
    call(
        router,
        "probe",
        {"action": "fail", "target": "needs_human", "code": name, "x": MARKUP},
        "--no-wait",
        "--request-id",
        name,
    )
    while not (ticket := skillet("get", name, "--server", router))["ticket_id"]:
        assert ticket["state"] in ("queued", "running")
    page.goto(router)
    page.get_by_role("row").filter(has_text=name).get_by_role("link").click()


def test_tickets_are_resolved(page, router):
    open_ticket(page, router, "FIRST_TICKET")
    shows_markup_as_text(page)
    page.get_by_label("Output, as JSON").fill(MARKUP)
    press(page, "Give this output")
    expect(page.get_by_role("alert")).to_contain_text("JSON")
    expect(page.get_by_label("Output, as JSON")).to_have_value(MARKUP)
    page.get_by_label("Output, as JSON").fill('{"已付": true}')
    press(page, "Give this output")
    expect(page.locator("h1")).to_contain_text("succeeded")
    assert skillet("get", "FIRST_TICKET", "--server", router)["output"] == {"已付": True}

    open_ticket(page, router, "SECOND_TICKET")
    page.get_by_label("Note").last.press("Enter")
    press(page, "Run again")
    open_ticket(page, router, "SECOND_TICKET")
    page.get_by_label("Tell the caller").fill("Closed today.")
    press(page, "Fail the call")
    expect(page.locator("h1")).to_contain_text("failed")
    failed = skillet("get", "SECOND_TICKET", "--server", router)
    assert failed["attempts"] == 2 and "Closed today." in failed["problem"]["message"]


@pytest.mark.parametrize(("button", "state"), [("Confirm", "succeeded"), ("Cancel the call", "cancelled")])
def test_a_confirmation_shows_what_will_run(page, router, button, state):
    id = call(router, "pay_large", {"payee": MARKUP})["invocation_id"]
    page.goto(router)
    page.locator(f'a[href$="{id}"]').click()
    shows_markup_as_text(page)
    press(page, button)
    assert skillet("get", id, "--wait", "--server", router)["state"] == state


def test_nothing_in_a_confirmation_is_invisible_or_out_of_sight(page: Page, router: str) -> None:
    arguments = {"payee": "A\u200f\u200b\U000e0041nn", "lines": list(range(300)), "amount": 9000}
    id = call(router, "peek", arguments)["invocation_id"]
    page.goto(f"{router}/console/calls/{id}")
    shown = page.locator("form pre").first
    assert shown.inner_text().isascii() and json.loads(shown.inner_text()) == arguments
    assert shown.evaluate("pre => pre.scrollHeight <= pre.clientHeight")


def test_a_confirmation_is_listed_behind_any_number_of_tickets(
    page: Page, skills: Path, tmp_path: Path
) -> None:
    with dev(skills, tmp_path) as ready:
        server = ready["server"]
        with ThreadPoolExecutor(4) as pool:
            stuck = {"action": "fail", "target": "needs_human", "code": "STUCK"}
            list(pool.map(lambda _: call(server, "probe", stuck, "--no-wait"), range(101)))
        while len(skillet("tickets", "--server", server)["tickets"]) < 101:
            pass
        call(server, "pay_large", {"payee": "Ann"})
        page.goto(server)
        expect(page.get_by_role("row").filter(has_text="pay_large")).to_contain_text("anonymous")
        follow(page, "More tickets")
        expect(page.get_by_role("row").filter(has_text="STUCK")).to_have_count(1)
        expect(page.get_by_role("row").filter(has_text="pay_large")).to_have_count(1)


def test_a_stored_decision_has_its_domains_time_and_versions(page: Page, router: str) -> None:
    domain = skillet("show", "forecast", "--server", router)["domain"]
    routed = skillet("route", "weather forecast", "--domain", domain, "--server", router)
    page.goto(f"{router}/console/routes/{routed['route_id']}")
    expect(page.locator("main")).to_contain_text(f"UTC, restricted to the domain {domain}.")
    expect(page.locator(".candidate h3").first).to_contain_text("forecast 1.0.0")
    press(page, "Route")
    expect(page.get_by_label("Domains")).to_have_value(domain)


def test_the_playground_takes_context_and_advises_on_the_expected_skill(page: Page, router: str) -> None:
    page.goto(f"{router}/console/routes")
    context = f"team: sales\nuser: hello {MARKUP}\nassistant: Hi."
    page.get_by_label("Request").fill("will it rain in Oslo")
    page.get_by_label("Context").fill(context)
    page.get_by_label("Expected skill").fill("serch")
    press(page, "Route")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean `search`?")
    expect(page.get_by_label("Context")).to_have_value(context)

    page.get_by_label("Expected skill").fill("search")
    press(page, "Route")
    expect(page.locator(".offered")).to_contain_text("A model is offered: forecast")
    expect(page.locator(".passage").first).to_have_text("Drawn by example “will it rain in Oslo tomorrow”")
    expect(page.locator(".advice")).to_contain_text("Today search is not ranked, and is not offered.")
    expect(page.locator(".advice")).to_contain_text("skillet enrich")
    expect(page.locator(".advice")).to_contain_text("reword it, or move it to search")
    expect(page.get_by_label("Context")).to_have_value(context)
    expect(page.get_by_label("Expected skill")).to_have_value("search")
    assert page.locator("#injected, img, script").count() == 0


def test_a_decision_is_drawn_and_leads_a_timeline(page, router):
    page.goto(router)
    follow(page, "Playground")
    query = f"settle the monthly rent {MARKUP}"
    page.get_by_label("Request").fill(query)
    press(page, "Route")
    expect(page.get_by_label("Request")).to_have_value(query)
    best = page.locator(".candidate").first
    expect(best.locator("h3")).to_contain_text("settle")
    assert best.locator(".signals rect:not(.track)").first.bounding_box()["width"] > 0

    call(router, "settle", {}, "--route-id", page.url.rpartition("/")[2])
    follow(page, "Calls")
    page.get_by_label("Skill").fill("settle")
    press(page, "Filter")
    follow(page, "settle")
    attempt, step = (page.locator(".timeline rect.good").nth(n).bounding_box() for n in (0, 1))
    assert attempt["x"] + attempt["width"] + 4 >= step["x"] + step["width"]
    expect(page.locator(".timeline b")).to_have_text(["Route", "Queue", "Attempt 1", "↳ send", "Ended"])
    shows_markup_as_text(page)


def test_a_canary_is_promoted_and_rolled_back(page, router, skills, tmp_path):
    shutil.copy(skills / "probe/skill.wasm", tmp_path)

    def publish(version, *flags, **fields):
        manifest = {
            "name": "tides",
            "version": version,
            "description": f"Tide tables. {MARKUP}",
            "change": {"why": MARKUP, "impact": "None."},
            **fields,
        }
        (tmp_path / "skill.yaml").write_text(json.dumps(manifest))
        assert not skillet("publish", tmp_path, "--server", router, *flags)["skills"][0]["problem"]

    publish("1.0.0")
    override = ["--override", "compatibility", "--reason", f"Agreed {MARKUP}"]
    schema = {"action": {"type": "string", "required": True}}
    publish("1.1.0", *override, effects="irreversible", input_schema=schema)
    call(router, "tides", {"action": "panic"})
    page.goto(f"{router}/console/skills")
    shows_markup_as_text(page)
    follow(page, "tides")
    shows_markup_as_text(page)
    cards = page.locator("section h3")
    expect(cards).to_have_text(["1.0.0 live", "1.1.0 canary"])
    expect(page.locator("section").first).to_contain_text("1 × SKILL_CRASHED")
    expect(page.locator("section").last).to_contain_text("effects: none → irreversible")
    expect(page.locator("section").last).to_contain_text("overrode compatibility")
    stale = page.context.new_page()
    stale.goto(page.url)
    press(stale, "Withdraw 1.1.0…")
    press(page, "Promote 1.1.0…")
    for words in "overrode compatibility: Agreed", "Can break callers", "input_schema":
        expect(page.locator("form.card")).to_contain_text(words)
    shows_markup_as_text(page)
    page.get_by_label("Reason").fill("Looks fine")
    press(page, "Promote 1.1.0")
    expect(cards).to_have_text(["1.1.0 live"])
    press(stale, "Withdraw the canary 1.1.0")
    expect(stale.get_by_role("alert")).to_contain_text("not the canary version now")

    press(stale, "Roll 1.1.0 back to 1.0.0…")
    publish("2.0.0")
    press(stale, "Roll 1.1.0 back to 1.0.0")
    expect(stale.get_by_role("alert")).to_contain_text("has changed")
    page.reload()
    spot = page.get_by_role("button", name="Withdraw 2.0.0…").bounding_box()
    press(page, "Withdraw 2.0.0…")
    page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
    follow(page, "Leave it as it is")
    expect(cards).to_have_text(["1.1.0 live", "2.0.0 canary"])
    for button in [
        "Withdraw 2.0.0…",
        "Withdraw the canary 2.0.0",
        "Roll 1.1.0 back to 1.0.0…",
        "Roll 1.1.0 back to 1.0.0",
    ]:
        press(page, button)
    expect(cards).to_have_text(["1.0.0 live"])
    expect(page.get_by_role("row").filter(has_text="rolled back").first).to_contain_text("Promote 2.0.0…")
    assert "Looks fine" in [
        event["reason"] for event in skillet("history", "tides", "--server", router)["events"]
    ]


def test_it_takes_the_same_tokens_and_gives_no_more_than_they_do(page, guarded):
    server, tokens = guarded
    others = call(server, "forecast", {"city": "Oslo"}, "--token", tokens["wide"])["invocation_id"]
    assert page.goto(server).status == 401
    for token in "wrong", f" {tokens['narrow']} ":
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
    expect(page.locator("td a")).to_have_text(["forecast"])
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and tokens["narrow"] not in page.content() + cookie["value"]
    as_a_token = skillet("list", "--server", server, "--token", cookie["value"])
    assert as_a_token["problem"]["code"] == "UNAUTHENTICATED"
    for path, status in [
        ("waiting", 403),
        ("nowhere", 404),
        ("skills/pay", 404),
        (f"calls/{others}", 404),
        ("skills/forecast", 200),
    ]:
        assert page.goto(f"{server}/console/{path}").status == status
    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    page.context.add_cookies([cookie])
    assert page.goto(f"{server}/console/skills").status == 401


def test_without_tls_a_host_that_others_may_share_gets_no_cookie(page, guarded):
    server, tokens = guarded
    page.goto(server.replace("127.0.0.1", "rebound.test"))
    page.get_by_label("Token").fill(tokens["wide"])
    press(page, "Sign in")
    expect(page.locator("body")).to_contain_text("Signing in needs HTTPS")
    assert page.context.cookies() == []


def test_another_site_can_neither_act_nor_read(page, router):
    id = call(router, "pay_large", {"payee": "Stranger"})["invocation_id"]

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            form = f'<form method=post action="{router}/console/calls/{id}"><button name=action value=confirm>Win</button></form>'
            self.wfile.write(form.encode())

    message = b"\x0a" + bytes([len(id)]) + id.encode()
    frame = list(struct.pack(">BI", 0, len(message)) + message)
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body: new Uint8Array(body)}).catch(() => {})"
        page.evaluate(send, [f"{router}/skillet.v1.Skills/Confirm", frame])
        press(page, "Win")
        expect(page.locator("body")).to_contain_text("nothing was done")
    assert page.goto(f"http://rebound.test:{urlsplit(router).port}/console/waiting").status == 403
    as_grpc = httpx2.post(
        f"{router}/skillet.v1.Skills/Confirm",
        content=bytes(frame),
        headers={"content-type": "application/grpc"},
    )
    assert as_grpc.status_code == 415
    assert skillet("cancel", id, "--server", router)["state"] == "cancelled"
    assert "frame-ancestors 'none'" in page.goto(router).headers["content-security-policy"]


def test_it_can_be_turned_off(skills, tmp_path):
    with dev(skills, tmp_path, "--no-console") as ready:
        assert httpx2.get(f"{ready['server']}/console/waiting").status_code == 415
