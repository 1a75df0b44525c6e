"""HTTP: the service of `vecinos serve`, and what it shares with `vecinos app`.

It holds no logic about models, for which it calls `workflows`. It needs the extra `app`.
"""

from importlib.util import find_spec

from vecinos.errors import VecinosError

for _package in ("fastapi", "uvicorn"):
    if find_spec(_package) is None:
        raise VecinosError(
            "{package} is not installed; in a clone of vecinos, run: {command}",
            package=_package,
            command='pip install ".[app]"',
        )
