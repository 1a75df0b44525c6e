"""Run the README's examples with an installed vecinos, and then try what differs on Windows.

Any Windows Python can run this. `make test-wine` runs it under Wine.
"""

import _winapi
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FILE_SHARE_READ = 1


def blocks(language: str) -> list[str]:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", readme, re.S | re.M)


def run(command: str, status: int = 0) -> str:
    """Run a line in the command prompt, and return all that it printed."""
    print(f"> {command}", flush=True)
    # Tables are UTF-8, and sentences in a pipe have the computer's code page.
    text = {"encoding": "utf-8", "errors": "replace"}
    done = subprocess.run(command, shell=True, capture_output=True, timeout=1200, **text)
    if done.returncode != status:
        sys.exit(f"it ended with {done.returncode}:\n{done.stderr}")
    return done.stdout + done.stderr


def check_readme() -> None:
    lines = "".join(blocks("sh")).splitlines()
    # The app runs until it is stopped.
    commands = [line for line in lines if re.match("vecinos (?!app|serve)", line)]
    printed = "".join(run(command.partition(" #")[0]) for command in commands)
    Path("readme.py").write_text("\n".join(blocks("python")), encoding="utf-8")
    printed += run("python readme.py") + run('python -c "import vecinos.neighbors, readme"')
    assert all(block in printed for block in blocks("text")), printed
    assert "data:image/png" in Path("penguins.html").read_text(encoding="utf-8")
    assert printed.count("Compiling the engine") == 1, printed


def check_a_workbook_that_is_open() -> None:
    command = "vecinos explain penguins.vecinos examples\\new_penguins.csv -o open.xlsx"
    run(command)
    # Excel lets others read its workbook, and not write it.
    handle = _winapi.CreateFile(
        "open.xlsx", _winapi.GENERIC_WRITE, FILE_SHARE_READ, 0, _winapi.OPEN_EXISTING, 0, 0
    )
    assert "is open in another program" in run(command, status=2)
    _winapi.CloseHandle(handle)


def check_time_zones_and_quotes() -> None:
    rows = [f"2024-03-{day:02}T10:00:00+02:00,{day % 5},{day * 1.5}" for day in range(1, 29)]
    table = "\n".join(["día,R&D cost,y", *rows])
    Path("año 1.csv").write_text(table, encoding="utf-8")
    run('vecinos train "año 1.csv" -t y -o zoned.vecinos --lang es --report zoned.html')
    run('vecinos explain zoned.vecinos "año 1.csv" -o zoned.xlsx')
    page = Path("zoned.html").read_text(encoding="utf-8")
    assert "&#34;año 1.csv&#34;" in re.sub("</?span>", "", page)


def main() -> None:
    folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent), os.environ["PATH"]]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(PATH=os.pathsep.join(folders), NUMBA_CACHE_DIR=folder)
        shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        os.chdir(folder)
        try:
            check_readme()
            check_a_workbook_that_is_open()
            check_time_zones_and_quotes()
        finally:
            os.chdir(ROOT)  # Windows cannot remove the current folder.
    print(f"passed on {platform.platform()}, with Python {platform.python_version()}")


if __name__ == "__main__":
    main()
