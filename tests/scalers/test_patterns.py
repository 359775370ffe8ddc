from unittest.mock import Mock

from scalers import patterns


def test_a_pattern_that_is_refused_is_not_compiled_again(monkeypatch):
    monkeypatch.setattr(patterns.re2, "compile", compiling := Mock(wraps=patterns.re2.compile))
    assert all("compiles to more than" in patterns.fault_in("a{1000}" * 500) for _ in range(3))
    assert compiling.call_count == 1
