"""Install from a built wheel and from a git URL, outside the checkout; then train and predict."""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run(*command: object, cwd: Path) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(ROOT / "examples" / "penguins.csv", folder)
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT, cwd=folder)
        venv.create(folder / "env", with_pip=True)
        pip, vecinos = folder / "env" / "bin" / "pip", folder / "env" / "bin" / "vecinos"
        for source in (next(folder.glob("*.whl")), f"git+{ROOT.as_uri()}"):
            run(pip, "install", "--quiet", source, cwd=folder)
            train = "train penguins.csv --target species -o model --report report.html"
            run(vecinos, *train.split(), cwd=folder)
            lines = run(vecinos, "predict", "model", "penguins.csv", cwd=folder).splitlines()
            right = sum(line.split(",")[0] == line.split(",")[8] for line in lines[1:])
            if right < 330:
                sys.exit(f"installed from {source}, only {right} of 344 predictions are right")
            print(f"installed from {source}: trained, and predicted {right} of 344 right")
            run(pip, "uninstall", "--quiet", "--yes", "vecinos", cwd=folder)


if __name__ == "__main__":
    main()
