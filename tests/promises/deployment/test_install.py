"""Installed from a wheel or a git URL, far from the checkout, it works on each Python at hand."""

import gzip
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from crawler.demo.server import Reply
from tests import harness
from tests.promises.deployment.test_flat_project import check_flat_project
from tests.sites import hub, numbered, page

pytestmark = [pytest.mark.servers, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[3]
OURS = f"3.{sys.version_info.minor}"
_UNTRACKED = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "data", "demo-data")


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def find_python(version):
    if version == OURS:
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for path in [shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")]:
        # A shim may be on the path with no Python behind it.
        probe = [path, "-c", "import ensurepip"]
        if path and subprocess.run(probe, capture_output=True, check=False).returncode == 0:
            return path
    return pytest.skip(f"there is no Python {version} here")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files as they are now, committed or not."""
    if shutil.which("git") is None:
        pytest.skip("needs git")
    folder = tmp_path_factory.mktemp("git") / "mannerly"
    shutil.copytree(ROOT, folder, symlinks=True, ignore=_UNTRACKED)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    python = new_environment(sys.executable, folder / "env")
    run(python, "-m", "pip", "wheel", "--no-deps", "-w", folder, repository)
    [built] = folder.glob("*.whl")
    return built


def new_environment(python, folder):
    run(python, "-m", "venv", folder)
    return folder / "bin" / "python"


def install(python, what):
    run(python, "-m", "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", what)


@pytest.mark.parametrize("version", sorted({"3.11", "3.12", "3.13", OURS}))
def test_it_works_from_a_wheel_and_from_a_git_url(
    version, request, repository, serve, mannerly, tmp_path_factory, monkeypatch
):
    python = new_environment(find_python(version), tmp_path_factory.mktemp("env"))
    monkeypatch.setattr(harness, "BIN", python.parent)
    site = serve(hub("Installed", numbered(2)))

    install(python, request.getfixturevalue("wheel"))
    assert mannerly.run("demo", DATA_DIR=None).code == 0
    assert len(list(mannerly.folder.glob("demo-data/runs/*/report.html"))) == 2
    assert mannerly.crawl("site", url=site.url).pages == {"ok": 3}
    for addon in (None, "crawler.Mannerly"):
        check_flat_project(tmp_path_factory.mktemp("flat"), site, addon)
    run(python, "-c", "from settings.addon import Mannerly", cwd=mannerly.folder)

    run(python, "-m", "pip", "uninstall", "--yes", "mannerly")
    install(python, f"git+{repository.as_uri()}")
    result = mannerly.crawl("site", url=site.url)
    assert (result.code, len(result.rows)) == (0, 3)
    if version == OURS:
        assert mannerly.run("demo", DATA_DIR=None).code == 0
        assert mannerly.run("genspider", "-t", "listing", "shop", site.url).code == 0
        check_extras(mannerly, python, site)
    shutil.rmtree(python.parents[1])


def check_extras(mannerly, python, site):
    refusals = {
        "parquet": mannerly.crawl("site", url=site.url, feed="out.parquet"),
        "render": mannerly.crawl("site", url=site.url, render=1),
        "trafilatura": mannerly.crawl("site", url=site.url, MAIN_TEXT="trafilatura"),
        "scrapyd": mannerly.run("pack"),
    }
    for extra, result in refusals.items():
        [line] = result.stderr.splitlines()
        assert result.code == 2
        assert f"needs the {extra} extra: {python} -m pip install " in line
    # The lightest stands for all.
    run(*shlex.split(refusals["scrapyd"].stderr.partition("extra: ")[2]))
    assert mannerly.run("pack").code == 0
    run(python.with_name("scrapyd-deploy"), "--build-egg", "mine.egg", cwd=mannerly.folder)


def test_it_works_with_the_lowest_versions_that_it_allows(
    wheel, serve, mannerly, cluster, tmp_path_factory, monkeypatch
):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
    wanted = [line for lines in (project["dependencies"], *extras) for line in lines]
    assert [line for line in wanted if ">=" not in str(Requirement(line).specifier)] == []
    folder = tmp_path_factory.mktemp("lowest")
    python = new_environment(sys.executable, folder / "env")
    install(new_environment(sys.executable, folder / "uv"), "uv>=0.14,<0.15")
    uv = [folder / "uv" / "bin" / "uv", "--system-certs", "pip", "install", "--python", python]
    run(*uv, "--resolution", "lowest-direct", wheel, *wanted)
    monkeypatch.setattr(harness, "BIN", python.parent)

    assert mannerly.run("demo", DATA_DIR=None).code == 0
    zipped = Reply(gzip.compress(page("Zipped").encode()), headers={"Content-Encoding": "gzip"})
    site = serve(hub("Lowest", numbered(2)) | {"/p1": zipped})
    for choice in ({}, {"MAIN_TEXT": "trafilatura"}, {"render": 1}):
        result = mannerly.crawl("site", url=site.url, **choice, **cluster.keywords)
        assert (result.code, len(result.rows)) == (0, 3)
    for command in (["verify"], ["export", "site", "-O", "all.parquet"], ["pack"]):
        assert mannerly.run(*command, **cluster.keywords).code == 0
    shutil.rmtree(folder)
