"""The first part of docs/spiders.md works as it is written."""

import csv
import os
import re
import shlex
import socket
import subprocess
from pathlib import Path

import pytest

from crawler.demo.shop import PRODUCTS
from tests.harness import BIN, TIMEOUT, wait_until

PAGE = Path(__file__).parents[2] / "docs" / "spiders.md"


def steps(port):
    """Each block of the tutorial, with the last file that the text before it names."""
    tutorial = PAGE.read_text("utf-8").split("\n## ")[1].replace("8047", str(port))
    for before, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        yield language, code, [None, *re.findall(r"`([\w/]+\.(?:py|toml))`", before)][-1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.slow
def test_the_page_takes_a_newcomer_from_an_empty_folder_to_a_tested_spider(mannerly):
    port, folder, said = free_port(), mannerly.folder, {}
    env = {"PATH": f"{BIN}{os.pathsep}{os.defpath}", "HOME": str(folder), "PYTHONUTF8": "1"}
    (_, serving, _), *rest = steps(port)
    output = folder / ".site"
    with output.open("w") as file:
        site = subprocess.Popen([*serving.split(), str(port)], cwd=folder, env=env, stdout=file)
    try:
        wait_until(lambda: f":{port}/" in output.read_text() or site.poll() is not None)
        for language, code, name in rest:
            if language in ("python", "toml"):
                (folder / name).write_text(code, "utf-8")
            for line in code.splitlines() if language == "sh" else ():
                done = subprocess.run(
                    shlex.split(line, comments=True),
                    cwd=folder,
                    env=env,
                    capture_output=True,
                    text=True,
                    timeout=TIMEOUT,
                )
                expected = int(line.partition("# exit ")[2] or 0)
                assert done.returncode == expected, (line, done.stdout, done.stderr)
                assert not re.search("WARNING|ERROR|Traceback", done.stderr), (line, done.stderr)
                said[line.removeprefix("mannerly ").split()[0]] = done.stdout
    finally:
        site.kill()
        site.wait()
    assert said["shell"].strip() == "TD-104"
    assert "89.99" in said["parse"]
    assert "2 fixtures, 0 failed" in said["check"]
    assert "2 passed" in said["pytest"]
    with (folder / "shop.csv").open(encoding="utf-8-sig") as file:
        prices = {row["sku"]: row["price.amount"] for row in csv.DictReader(file)}
    assert prices == {product.sku: product.price for product in PRODUCTS}
