"""The console in real Chromium."""

import shutil

import pytest

from tagwarden.pipeline.domain.permissions import Permission
from tagwarden.pipeline.domain.reviews import Review
from tests.support.console import SECRETS, seed, start_gateway
from tests.support.oidc import Provider
from tests.support.world import token_of

# The lowest contrast of any text with what lies behind it, as WCAG reckons it.
LOWEST_CONTRAST = """() => {
  const light = color => color.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => {
    const color = getComputedStyle(e).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : color;
  };
  const texts = [...document.querySelectorAll("body :not(svg *)")].filter(e => e.textContent.trim());
  return Math.min(...texts.map(e => {
    const ratio = light(getComputedStyle(e).color) / light(behind(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture
def browser():
    """It lasts one test: Playwright keeps an event loop running, which async tests cannot share."""
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


def test_an_update_is_approved_by_keyboard_alone_and_with_no_script(world, browser):
    with Provider() as provider:
        provider.claims = {"sub": "1", "email": "reviewer@example.com", "groups": ["security"]}
        (id,) = seed(start_gateway(world, oidc=provider.settings(approver=["security"])), ["a"])
        page = browser.new_page(java_script_enabled=False)

        def press(name):
            for _ in range(20):
                page.keyboard.press("Tab")
                if page.locator(":focus").all_inner_texts() == [name]:
                    return page.keyboard.press("Enter")
            raise AssertionError(f"the keyboard does not reach {name}")

        page.goto(f"{world.url}/updates/{id}")
        press("Sign in with your organisation")
        page.wait_for_url(f"{world.url}/updates/{id}")
    press("Approve")
    page.get_by_role("heading", name="Approved just now").wait_for()
    assert world.get(f"/updates/{id}")["approvedBy"] == ["oidc:reviewer@example.com"]


def test_every_page_fits_a_phone_is_legible_in_light_and_dark_and_loads_nothing_else(gateway, browser):
    long = "x" * 150
    held = (SECRETS, Permission("egress", f"{long}:443", "high", long), Permission("pod", "root", "low"))
    review = Review(
        gained=held, lost=held, diff=f"--- {long}\n+++ {long}\n@@\n-{long}\n+{long}\n", notes=(long,)
    )
    id, _ = seed(gateway, [long, "b"], review, held=held)
    page = browser.new_page(viewport={"width": 360, "height": 740})
    loaded, complaints = [], []
    page.on("request", lambda request: loaded.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(f"{gateway.url}/updates/{id}")
    page.get_by_label("Your token").fill(token_of("security-1"))
    page.get_by_role("button", name="Sign in").click()
    gain = page.get_by_text("may get secrets cluster-wide").first.bounding_box()
    assert gain["y"] + gain["height"] < 740

    pages = [f"/updates/{id}", f"/updates/{id}/release", f"/targets/fleet/{long}", "/permissions?view=list"]
    for path in ("/", "/targets", "/permissions", "/permissions?kind=egress", "/audit", "/health", *pages):
        assert page.goto(gateway.url + path).status == 200
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(LOWEST_CONTRAST) >= 4.5, (path, scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
    assert complaints == []
    assert [url for url in loaded if not url.startswith(gateway.url)] == []
