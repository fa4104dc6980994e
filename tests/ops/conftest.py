from contextlib import closing

import pytest

from tests.ops.browser import Browser


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("chromium"))) as browser:
        yield browser
