"""Fixtures for testing from the outside: sites to crawl, and a folder to crawl them from."""

from contextlib import ExitStack, closing

import pytest

from crawler.redaction.known_secrets import KNOWN
from tests.cluster import cluster, minio, pgbouncer, postgres, seaweed  # noqa: F401 (fixtures)
from tests.harness import Mannerly
from tests.nginx import python_docs  # noqa: F401 (a fixture)
from tests.sites import Sites


@pytest.fixture(scope="module")
def serve():
    """Its servers last as long as the module, so that several tests can share one crawl."""
    with Sites() as sites:
        yield sites


@pytest.fixture
def known():
    """The secrets that this process knows, which are forgotten after the test."""
    yield KNOWN
    KNOWN.__init__()


@pytest.fixture
def mannerly(tmp_path):
    with closing(Mannerly(tmp_path)) as folder:
        yield folder


@pytest.fixture(scope="module")
def new_mannerly(tmp_path_factory):
    """Makes a `mannerly` in a fresh folder, for a module's fixtures."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Mannerly(tmp_path_factory.mktemp("crawl"))))
