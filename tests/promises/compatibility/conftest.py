"""A project that has adopted Mannerly, with a site of its own."""

from contextlib import ExitStack, closing

import pytest

from tests.promises.compatibility.project import Project, three_pages


@pytest.fixture
def project(serve, tmp_path):
    with ExitStack() as stack:

        def make(code="", settings=None, pages=None, *, addon=True):
            site, folder = serve(pages or three_pages()), tmp_path / str(addon)
            return stack.enter_context(closing(Project(folder, site, code, settings, addon=addon)))

        yield make
