"""Install from a built wheel and from a git URL, outside the checkout, and run what was installed.

`train` and `predict` write their pages in Spanish, from the example table. So that table, the
catalogue, the templates, the styles and the script must have been installed too. They need no
extra. `serve` and `app` are then tried with theirs.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from check_servers import check_app, check_serve

ROOT = Path(__file__).resolve().parent.parent
COPY_EXAMPLE = """
from vecinos import examples
assert all(examples.path(name).is_file() for name in examples.NAMES)
assert "CC0" in examples.path("penguins").with_name("README.md").read_text(encoding="utf-8")
examples.penguins().write_csv("penguins.csv")
"""
TRAIN = "train penguins.csv --target species -o model --lang es --report report.html"
PREDICT = "predict model penguins.csv --lang es --report page.html"
EXPECTED = {
    "report.html": ["Gráficos", "#verdict {"],
    "page.html": ["Predicciones de species", "#scroller {", "function showRows"],
}


def run(*command: object, cwd: Path) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, check=True, stdout=subprocess.PIPE, encoding="utf-8")
    return done.stdout


def check_commands(vecinos: Path, folder: Path, source: object) -> list[str]:
    """Train and predict, and return the predictions."""
    run(vecinos.with_name("python"), "-c", COPY_EXAMPLE, cwd=folder)
    run(vecinos, *TRAIN.split(), cwd=folder)
    lines = run(vecinos, *PREDICT.split(), cwd=folder).splitlines()
    right = sum(line.split(",")[0] == line.split(",")[8] for line in lines[1:])
    if right < 330:
        sys.exit(f"installed from {source}, only {right} of 344 predictions are right")
    for name, expected in EXPECTED.items():
        page = (folder / name).read_text(encoding="utf-8")
        (folder / name).unlink()  # so that the next install must write its own
        if missing := [text for text in expected if text not in page]:
            sys.exit(f"installed from {source}, {name} lacks {missing}")
    print(f"installed from {source}: {right} of 344 predictions right, and both pages in Spanish")
    return [line.split(",")[8] for line in lines[1:]]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT, cwd=folder)
        venv.create(folder / "env", with_pip=True)
        pip, vecinos = folder / "env" / "bin" / "pip", folder / "env" / "bin" / "vecinos"
        for source in (next(folder.glob("*.whl")).as_uri(), f"git+{ROOT.as_uri()}"):
            run(pip, "install", "--quiet", source, cwd=folder)
            predictions = check_commands(vecinos, folder, source)
            # vecinos is installed by now, so pip adds only what the extra needs.
            run(pip, "install", "--quiet", "vecinos[app]", cwd=folder)
            check_serve(vecinos, folder, predictions)
            check_app(vecinos, folder)
            run(pip, "uninstall", "--quiet", "--yes", "vecinos", cwd=folder)


if __name__ == "__main__":
    main()
