"""Takes single programs that conda-forge lacks from the distribution's packages, without root."""

import shutil
from pathlib import Path

from sandbox import SandboxError, tools
from sandbox.process import output_of


def install(program: str, *packages: str) -> Path:
    """The one on the path, or else the file `program` from the first of the packages that exists."""
    name = Path(program).name
    if found := shutil.which(name):
        return Path(found)
    if not shutil.which("apt-get"):
        raise SandboxError(f"there is no {name} on the path, and no apt-get to fetch one with")

    def unpack(folder: Path) -> None:
        """With package lists of its own, apt changes nothing outside the folder."""
        work = folder / "apt"
        (work / "partial").mkdir(parents=True)
        private = ("-o", f"Dir::State::Lists={work}", "-o", f"Dir::Cache={work}")

        def run(*command: str | Path) -> str:
            return output_of(str(command[0]), command, cwd=work)

        run("apt-get", *private, "update")
        known = (
            each for each in packages[:-1] if each in run("apt-cache", *private, "pkgnames", each).split()
        )
        run("apt-get", *private, "download", next(known, packages[-1]))
        run("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "unpacked")
        (work / "unpacked" / program).rename(folder / name)
        shutil.rmtree(work)

    return tools.cached([name], unpack) / name
