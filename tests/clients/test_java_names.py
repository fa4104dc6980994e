"""Java users can keep the class names that 0.1.0's contract gave them."""

import re
import subprocess

from tests.support.data import ROOT


def test_the_documented_recipe_gives_the_old_names_with_the_new_messages(tmp_path):
    recipe = re.search(r"^sed .*", (ROOT / "docs/upgrading.md").read_text(), re.MULTILINE)[0]
    (tmp_path / "proto").symlink_to(ROOT / "proto")
    subprocess.run(recipe, shell=True, cwd=tmp_path, check=True)
    subprocess.run(["protoc", "--java_out=.", "market_data.proto"], cwd=tmp_path, check=True)
    source = (tmp_path / "tickgate/v1/MarketDataOuterClass.java").read_text()
    for message in "SubscribeRequest", "Update", "PublishRequest":
        assert f"public static final class {message} " in source
