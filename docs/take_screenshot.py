"""Take the README's screenshot of the demo's library, in headless Chromium.

python docs/take_screenshot.py
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import regionsql

if __name__ == "__main__":
    command = [sys.executable, "-m", "regionsql"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        subprocess.run([*command, "demo", folder], check=True, capture_output=True)
        library = Path(folder, "demo.duckdb")
        with regionsql.connect(library, read_only=True) as db:
            [suit] = db.similar_regions("#d9622b", k=1, where="path LIKE '%astronaut.png'")
        with subprocess.Popen(
            [*command, "serve", library, "--no-browser"], stdout=subprocess.PIPE, text=True
        ) as server:
            assert server.stdout
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1400, "height": 760}, color_scheme="dark")
            page.goto(f"{server.stdout.readline().strip()}#region?id={suit.region_id}", wait_until="networkidle")
            page.wait_for_selector("main[aria-busy=false] .card")
            page.wait_for_load_state("networkidle")
            Image.open(io.BytesIO(page.screenshot())).save(Path(__file__).with_name("screenshot.webp"), quality=88)
            server.terminate()
