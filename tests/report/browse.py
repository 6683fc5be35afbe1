"""Uses page.html in Chromium, as a reader would. browser_test.cpp writes it and names the part."""

import base64
import csv
import json
import os
import shutil
import subprocess
import sys
from itertools import combinations
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import Select, WebDriverWait

FOLDER = Path.cwd()


class Page:
    def __init__(self):
        options = webdriver.ChromeOptions()
        for flag in "headless disable-gpu disable-quic disable-component-update".split():
            options.add_argument("--" + flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = Service(shutil.which("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)
        self.tell("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(FOLDER))

    def tell(self, command, **parameters):
        return self.driver.execute_cdp_cmd(command, parameters)

    def wait(self, condition):
        return WebDriverWait(self.driver, 30, 0.02).until(lambda _: condition())

    def open(self, width):
        self.tell(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=800,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.driver.get((FOLDER / "page.html").as_uri())
        self.wait(lambda: self.all("body[data-drawn]"))
        assert self.run(
            "const page = document.documentElement; return page.scrollWidth <= page.clientWidth"
        )

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, query, within=None):
        return (within or self.driver).find_elements("css selector", query)

    def texts(self, query, within=None):
        return self.run(
            "return arguments[0].map(each => each.textContent)", self.all(query, within)
        )

    def boxes(self, query, within):
        return self.run(
            "return arguments[0].map(each => each.getBoundingClientRect().toJSON())",
            self.all(query, within),
        )

    def choose(self, figure, menu, text, view):
        Select(self.all("select", figure)[menu]).select_by_index(
            self.texts("option", self.all("select", figure)[menu]).index(text)
        )
        self.wait(lambda: figure.get_attribute("data-view") == str(view))

    def hover(self, target, right=0, down=0):
        self.run("arguments[0].scrollIntoView({block: 'center'})", target)
        ActionChains(self.driver, 0).move_to_element_with_offset(target, right, down).perform()
        return self.tip()

    def tip(self):
        return self.all("#tip")[0].text.split("\n")

    def download(self, link, name):
        link.click()
        self.wait(lambda: (FOLDER / name).exists() and (FOLDER / name).stat().st_size > 0)
        return rows_of(name)

    def require_quiet(self):
        console = self.driver.get_log("browser")
        assert not console, console
        events = [
            json.loads(each["message"])["message"] for each in self.driver.get_log("performance")
        ]
        urls = {
            each["params"]["request"]["url"]
            for each in events
            if each["method"] == "Network.requestWillBeSent"
        }
        assert {url for url in urls if not url.startswith("data:")} == {
            (FOLDER / "page.html").as_uri()
        }, urls


def rows_of(name):
    with open(FOLDER / name, newline="") as file:
        return list(csv.reader(file))


def explore(page):
    page.open(1300)
    pair, layers, curves = page.all("figure")
    assert page.texts("code", pair) == ["both"]

    # Task 22 is the nearest to x = 5 with seed 2. The other figures of its section follow.
    page.choose(pair, 1, "3", view=3)
    page.choose(pair, 0, "5", view=20)
    page.all("select", pair)[1].send_keys(Keys.DOWN, Keys.DOWN)
    page.wait(lambda: pair.get_attribute("data-view") == "22")
    page.choose(layers, 2, "2", view=45)
    assert page.texts(".title", layers) == ["Inside layer 2."]
    assert "loss 2" in page.texts("text", layers)

    image = page.all("image", pair)[0]
    cell = round(page.boxes("image", pair)[0]["width"] / 5)
    assert page.hover(image, cell, -2 * cell) == ["height: 25.04", "across: 3", "up: 4"]
    point = page.all(".mark-symbol path", pair)[1]
    assert page.hover(point) == ["=line", "loss: 0.25 [0.125, 0.5]", "step: 2"]
    page.all(".chart", pair)[0].send_keys(Keys.RIGHT, Keys.RIGHT, Keys.UP)
    assert page.tip() == ["height: 23.01", "across: 1", "up: 1"]
    assert page.texts(".legend li", curves)[4:] == ["=line, x=4 (4 seeds)", "=line, x=5 (3 seeds)"]

    link = page.all(".csv", pair)[0]
    assert page.download(link, "numbered-pair-5-2.csv") == rows_of("expected.csv")

    # The scores all read "1", so only the exact values can order them.
    table = page.all("details[data-chunk]")[0]
    page.all("summary", table)[0].send_keys(Keys.ENTER)
    headers = page.wait(lambda: page.all("th button", table))
    assert page.texts("th", table) == ["x", "Seed", "Final score"]
    headers[2].click()
    assert page.texts("td", table)[:9] == ["0", "0", "1", "0", "1", "1", "0", "3", "1"]
    headers[2].send_keys(Keys.ENTER)
    page.all(".aside button", table)[0].click()
    cells = page.texts("td", table)
    assert cells[:2] == ["5", "2"] and cells[-3:] == ["0", "2", ""] and len(cells) == 3 * 23
    rows = page.download(page.all(".csv", table)[0], "numbered-scores.csv")
    assert rows[0] == ["x", "seed", "final_score"] and rows[-1] == ["5", "2", "1.0022"]

    (FOLDER / "page.pdf").write_bytes(base64.b64decode(page.tell("Page.printToPDF")["data"]))
    printed = subprocess.check_output(["pdftotext", "page.pdf", "-"], text=True)
    assert "across" in printed and "Final score" in printed and "The answer" not in printed

    for width in (1300, 420):
        page.open(width)
        page.run("scrollTo(0, 1e6)")
        assert page.boxes("nav", None)[0]["top"] == 0


def read_texts(page):
    page.open(420)
    texts = (FOLDER / "texts.txt").read_text().splitlines()
    assert page.texts("h1") == [texts[0]] and page.texts("h2") == [texts[1]]
    figure = page.all("figure")[0]
    for view, text in enumerate(texts):
        page.choose(figure, 0, text, view)
        assert page.texts("h3", figure) == [text, text]
        assert page.texts(".caption", figure) == [text] == page.texts(".scale i", figure)
        # Both axes and a tick. A long label is broken at its spaces.
        drawn = [each.replace(" ", "") for each in page.texts("text", figure)]
        assert drawn.count(text.replace(" ", "")) == 3, drawn
        page.all(".chart", figure)[0].send_keys(Keys.RIGHT)
        assert page.tip()[0] == text
    page.all("select", figure)[0].send_keys(Keys.END)
    page.wait(lambda: figure.get_attribute("data-view") == str(len(texts)))
    page.all("details[data-chunk] summary")[0].click()
    assert set(texts) < set(page.wait(lambda: page.texts("td")))
    assert not page.all("#made") and page.driver.title == texts[0]


def reach_the_last(page):
    page.open(1300)
    pair, _, curves = page.all("figure")
    page.choose(pair, 0, "1", view=250)
    page.choose(pair, 1, "249", view=499)
    assert "rounded to 1/4000" in page.texts("figcaption", pair)[0]
    cells = page.download(page.all(".csv", pair)[0], "numbered-pair-1-249.csv")[1:2501]
    assert cells.pop(1)[6] == ""
    half_a_step = 49.49 / 4000 / 2 + 1e-4
    for _, _, column, row, _, _, value in cells:
        assert abs(float(value) - (499 + int(column) + int(row) / 100)) <= half_a_step
    page.choose(curves, 0, "401 to 500", view=4)
    assert len(page.all(".mark-line path", curves)) == 100


def overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    return across > 1 and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 1


def measure_maps(page):
    for width, least in ((1300, 420), (420, 270)):
        page.open(width)
        *maps, odd = page.all("figure")
        for figure in maps:
            [image], [frame] = page.boxes("image", figure), page.boxes(".chart svg", figure)
            assert image["width"] > least and abs(image["width"] - image["height"]) < 1, image
            texts = page.texts("text", figure)
            assert texts.count("0.mlp") == 2 and "layer of a (model.layers.*)" in texts
            for box in page.boxes("text", figure):
                assert frame["left"] <= box["left"] and box["right"] <= frame["right"]
                assert frame["top"] <= box["top"] and box["bottom"] <= frame["bottom"]
            level = page.boxes("text:not([transform*=rotate])", figure)
            assert not any(overlap(a, b) for a, b in combinations(level, 2))
        assert len(page.all(".chart svg", odd)) == 5 and "angle" in page.texts(".scale i", odd)
        assert "U+323AF. Install Noto Sans CJK" in page.texts("#fonts")[0]


if __name__ == "__main__":
    reader = Page()
    try:
        globals()[sys.argv[1]](reader)
        reader.require_quiet()
    finally:
        reader.driver.quit()
