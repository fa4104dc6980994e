"""clang-tidy's remembered passes must never hide a fault."""

import shutil

from tests.support.data import ROOT
from tools import lint_tidy


def test_a_fault_in_a_nested_header_voids_a_pass(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / ".clang-tidy", tmp_path)
    (tmp_path / "a.cc").write_text('#include "outer.h"\n')
    (tmp_path / "outer.h").write_text('#include "inner.h"\n')
    (tmp_path / "alone.h").write_text("")
    (tmp_path / "inner.h").write_text("inline int* Nothing() { return nullptr; }\n")
    assert lint_tidy.units(["a.cc", "alone.h", "inner.h", "outer.h"]) == ["a.cc", "alone.h"]
    assert lint_tidy.run(["a.cc"], jobs=1)

    (tmp_path / "inner.h").write_text("inline int* Nothing() { return 0; }\n")
    lint_tidy.direct_includes.cache_clear()
    assert not lint_tidy.run(["a.cc"], jobs=1)
    assert "inner.h:1:32: error: use nullptr" in capsys.readouterr().out
