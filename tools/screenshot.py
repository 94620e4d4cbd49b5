"""Draw docs/demo.png from the demo's report: python -m tools.screenshot. It needs chromium."""

import contextlib
import shutil
import tempfile

from playwright.sync_api import sync_playwright

import judgecal
from tools.generate import ROOT

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        report = judgecal.demo().to_html()
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1160, "height": 876})
        page.set_content(report)
        page.screenshot(path=ROOT / "docs/demo.png")
