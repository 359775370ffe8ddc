"""Fuzzes the formula language, guided by coverage. It runs as a program, since libFuzzer ends the process."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from sandbox import CHECKOUT

SECONDS = 120
_ATHERIS = "atheris==3.0.0"


def run() -> bool:
    """Atheris has builds for few platforms, so it is no dependency, and is installed for this run alone."""
    with tempfile.TemporaryDirectory() as folder:
        pip = (sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
        subprocess.run((*pip, "--only-binary", ":all:", "--target", folder, _ATHERIS), check=True)
        print(f"Fuzzing formulas for {SECONDS} s")
        done = subprocess.run(
            (sys.executable, "-m", __name__, folder), cwd=CHECKOUT, capture_output=True, text=True
        )
    totals = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr)
    if done.returncode or not totals:
        print(done.stdout, *done.stderr.splitlines()[-40:], sep="\n")
        return False
    print(f"{int(totals[1]):,} inputs reached {totals[2]} edges, with no crash and none slower than 5 s")
    return True


def _fuzz(folder: Path) -> None:
    sys.path.append(str(folder))
    import atheris  # type: ignore[import-untyped]

    with atheris.instrument_imports(include=["scaler"]):
        import scaler.decide.formula.syntax  # noqa: F401
        from sandbox.formulas import WORDS, Maker, survives

    corpus, words = folder / "corpus", folder / "words"
    corpus.mkdir()
    maker = Maker(Random(0), {"a": 7, "b": 1, "c": None})
    for index in range(200):
        (corpus / str(index)).write_text(maker.formula(index % 3).text)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
    words.write_text("".join(f'"{word}"\n' for word in escaped))

    def attempt(data: bytes) -> None:
        survives(data.decode(errors="replace"))

    flags = f"-max_total_time={SECONDS}", "-timeout=5", "-max_len=5000", f"-dict={words}"
    atheris.Setup(["fuzz", *flags, f"-artifact_prefix={tempfile.gettempdir()}/", str(corpus)], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    _fuzz(Path(sys.argv[1]))
