"""Print the lowest version that pyproject.toml allows of each package, as requirements for pip."""

import tomllib
from pathlib import Path

pyproject = (Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8")
project = tomllib.loads(pyproject)["project"]
extras = [project["optional-dependencies"][name] for name in ("r", "readstat", "dask", "app")]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        print(requirement.replace(">=", "=="))
