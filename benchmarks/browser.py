"""From a click on a region to the drawn results, in headless Chromium, on two sizes of library.

python benchmarks/browser.py DATA FOLDER

FOLDER keeps the grown libraries between runs.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from growth import grown
from harness import MILLION, data_folder, print_table, sized
from playwright.sync_api import Page, sync_playwright

# Resolves a frame after the results' pictures have decoded.
CLICK = """async place => {
    const picture = document.querySelectorAll('.picture')[place], box = picture.getBoundingClientRect();
    const drawn = new Promise(done => new MutationObserver(done).observe(document.querySelector('main'), {childList: true}));
    const start = performance.now();
    picture.dispatchEvent(new MouseEvent('click', {clientX: box.x + box.width / 2, clientY: box.y + box.height / 4}));
    if (!location.hash.startsWith('#region')) return null;
    await drawn;
    await Promise.all([...document.querySelectorAll('.card img:first-child')].map(image => image.decode()));
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def clicks(page: Page, library: Path) -> list[float]:
    command = [sys.executable, "-m", "regionsql", "serve", library, "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address, times = server.stdout.readline().strip(), []
        for place in range(sized(22, 5)):
            page.goto(f"{address}#browse")
            page.wait_for_selector("text=Click a region")
            page.wait_for_timeout(1000)  # As a person would, and long enough for the server to let go of the file.
            times.append(page.evaluate(CLICK, place))
        server.terminate()
    return [time for time in times[2:] if time]


if __name__ == "__main__":
    data, rows = data_folder(), []
    with sync_playwright() as driver:
        for size in sized([1_000, MILLION], [MILLION]):
            library = grown(data, Path(sys.argv[2]), size, with_previews=True)
            with driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
                times = clicks(browser.new_page(), library)
            rows.append([f"{size:,}", *(f"{ms:.0f}" for ms in np.percentile(times, [50, 95]))])
    print_table(["regions", "median ms", "95th percentile"], rows)
