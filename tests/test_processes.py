"""What only shows in a process of its own: imports, the kernel cache, forks, signals."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs forks and signals")
PREDICT = (
    "import vecinos; print(vecinos.KNNRegressor(2).fit([[1], [2], [9]], [4, 6, 20]).predict([[0]]))"
)


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def package_copy(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(
        Path(vecinos.__file__).parent, tmp_path / "site" / "vecinos", ignore=ignored
    )


def test_importing_and_asking_for_help_load_no_heavy_library():
    code = """
import sys, vecinos
from vecinos.cli.app import main
try:
    main(["train", "--help"])
except SystemExit:
    print(sorted({"numpy", "numba", "sklearn", "polars", "matplotlib"} & set(sys.modules)))
"""
    printed = python(code).stdout
    assert "--target" in printed
    assert printed.endswith("[]\n")


def test_fitting_and_predicting_on_arrays_load_no_polars():
    code = """
import sys, numpy as np, vecinos
X = np.random.default_rng(0).random((60, 3))
vecinos.NearestNeighbors(3).fit(X).kneighbors(X)
vecinos.KNNClassifierCV().fit(X, X[:, 0] > 0.5).predict(X)
print("polars" in sys.modules)
"""
    assert python(code).stdout == "False\n"


def test_the_commands_need_no_scikit_learn_pandas_or_matplotlib(tmp_path, penguins_path):
    code = f"""
import os, sys
from vecinos.cli.app import main
os.chdir({str(tmp_path)!r})
data = {str(penguins_path)!r}
for arguments in (
    ["train", data, "-t", "body_mass_g", "--auto", "-o", "m"],
    ["train", data, "-t", "species", "--importance", "-o", "m"],
    ["predict", "m", data, "--coverage", "0.9", "--flag-far", "-o", "out.csv"],
    ["evaluate", "m", data],
    ["explain", "m", data, "--row", "1"],
    ["explain", "m", data, "-o", "page.html"],
):
    try:
        main(arguments)
    except SystemExit as ended:
        assert not ended.code, arguments
print(sorted({{"sklearn", "pandas", "matplotlib"}} & set(sys.modules)))
"""
    assert python(code).stdout.endswith("\n[]\n")


@pytest.mark.slow
def test_the_engine_compiles_once_and_again_after_an_upgrade(package_copy):
    where = {
        "PYTHONPATH": str(package_copy.parent),
        "NUMBA_CACHE_DIR": str(package_copy.parent / "cache"),
    }
    distance = "import vecinos as v; print(v.pairwise_distances([[3]], [[10]], 'manhattan')[0, 0])"
    first = python(distance, **where)
    assert (first.stdout, first.stderr.count("Compiling the engine")) == ("7.0\n", 1)
    later = python(f"import vecinos.neighbors, vecinos.workflows.training; {PREDICT}", **where)
    assert (later.stdout, later.stderr) == ("[5.]\n", "")

    # The kernel is in another file, and Numba's own cache would not see this edit.
    callee = package_copy / "engine" / "distances" / "minkowski.py"
    callee.write_text(callee.read_text().replace("total += abs(", "total += splat(10.0) + abs("))
    assert python(distance, **where).stdout == "17.0\n"


@pytest.mark.slow
def test_with_nowhere_to_cache_the_answer_is_the_same(package_copy, tmp_path):
    # A file where a folder must go stops even root from writing.
    for folder in [path for path in package_copy.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"], str(tmp_path / "home")
    )
    done = python(PREDICT, PYTHONPATH=str(package_copy.parent), **nowhere)
    assert done.stdout == "[5.]\n"
    assert done.stderr.count("No folder is writable") == 1


@posix_only
def test_forks_and_concurrent_callers_get_the_same_answers():
    code = """
import multiprocessing, numpy as np, vecinos
from concurrent.futures import ThreadPoolExecutor
X = np.random.default_rng(0).normal(size=(20000, 9))
model, fresh = (vecinos.KNNRegressor(n_jobs=2).fit(X, X[:, 0]) for _ in range(2))
def predict(_, model=model):
    return model.predict(X[:2000] + 0.1)
first = predict(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    answers = pool.map(predict, range(2))
with ThreadPoolExecutor(4) as pool:
    answers += pool.map(predict, range(4), [fresh] * 4)
print(sum(np.array_equal(first, answer) for answer in answers))
"""
    assert python(code).stdout == "6\n"


@posix_only
@pytest.mark.slow
def test_ctrl_c_abandons_a_long_search():
    code = """
import os, signal, contextlib, numpy as np, vecinos
from vecinos import progress
done = []
def advance(rows):
    done.append(rows)
    if len(done) == 4:
        os.kill(os.getpid(), signal.SIGINT)
progress.listener.set(lambda *_: contextlib.nullcontext(advance))
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(200_000, 30))
try:
    vecinos.KNNRegressor(n_jobs=2).fit(X, X[:, 0]).predict(X)
except KeyboardInterrupt:
    print(sum(done))
"""
    assert int(python(code).stdout) < 20_000


@posix_only
def test_a_kill_halfway_leaves_the_earlier_output(tmp_path):
    table = pl.DataFrame({"x": np.arange(5000) / 8, "y": np.arange(5000) % 2})
    table.write_csv(tmp_path / "data.csv")
    vecinos.save(vecinos.KNNClassifier().fit(table[["x"]], table["y"]), tmp_path / "m")
    (tmp_path / "out.csv").write_text("kept")
    code = """
import os, signal
from vecinos.cli.app import main
from vecinos.io.readers.formats import delimited
from vecinos.io.writers.delimited import DelimitedWriter
delimited.BLOCK_SIZE, write = 20_000, DelimitedWriter.write
DelimitedWriter.write = lambda *given: (write(*given), os.kill(os.getpid(), signal.SIGKILL))
main(["predict", "m", "data.csv", "-o", "out.csv"])
"""
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, timeout=300).returncode
        == -signal.SIGKILL
    )
    assert (tmp_path / "out.csv").read_text() == "kept"


@pytest.mark.slow
def test_damaged_cache_files_are_compiled_again(tmp_path):
    where = {"NUMBA_CACHE_DIR": str(tmp_path)}
    (tmp_path / "small.py").write_text("""
from vecinos.engine.simd.compiler import kernel
@kernel
def double(x: int) -> int:
    return 2 * x
@kernel
def triple(x: int) -> int:
    return 3 * x
""")
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import small; print(small.double(21))"
    python(code, **where)
    entry, other = sorted(tmp_path.rglob("small.*.nbc"))
    (index,) = tmp_path.rglob("small.double*.nbi")

    def zeroed(file, start):
        whole = file.read_bytes()
        return whole[:start] + bytes(512) + whole[start + 512 :]

    for file, damaged in [
        (entry, zeroed(entry, 200)),  # the machine code comes first
        (entry, other.read_bytes()),
        (index, zeroed(index, 100)),
    ]:
        file.write_bytes(damaged)
        done = python(code, **where)
        assert (done.stdout, done.stderr.count("Compiling the engine")) == ("42\n", 1)
    assert python(code, **where).stderr == ""


def test_with_the_compiler_switched_off_there_is_one_message(penguins_path):
    model = Path(__file__).parent / "persistence" / "fixtures" / "v1-classifier.vecinos"
    code = f"""
import vecinos
from vecinos.cli.app import main
data, model, statuses = {str(penguins_path)!r}, {str(model)!r}, []
for arguments in (["--help"], ["train", data, "-t", "species"], ["predict", model, data]):
    try:
        main(arguments)
    except SystemExit as ended:
        statuses.append(ended.code)
try:
    vecinos.KNNRegressor(1).fit([[1], [2]], [4, 6])
except vecinos.VecinosError as error:
    print(statuses, error)
"""
    done = python(code, NUMBA_DISABLE_JIT="1")
    message = done.stdout.partition("[0, 2, 2] ")[2]
    assert message.startswith("NUMBA_DISABLE_JIT is set")
    assert done.stderr == f"error: {message}" * 2


def signalled(folder, setup, arguments, piped=None):
    """Runs a command after `setup`, and waits for every process that shares its output."""
    (folder / "temporary").mkdir()
    code = f"""
import os, signal, threading
from vecinos.cli.app import main
signal.signal(signal.SIGHUP, signal.SIG_DFL)
{setup}
main({arguments.split()})
"""
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "temporary")},
        input=piped,
        capture_output=True,
        text=True,
        timeout=120,
        start_new_session=True,
    )


def files_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*")} - {"temporary"}


@posix_only
@pytest.mark.parametrize(
    ("output", "interruption", "status"),
    [
        ("out.xlsx", "signal.raise_signal(signal.SIGTERM)", 143),
        ("out.parquet", "signal.raise_signal(signal.SIGHUP)", 129),
        ("out.csv", "InAFinalizer(); threading.Event().wait()", 143),
    ],
)
@pytest.mark.slow
def test_a_signal_leaves_no_temporary_file(tmp_path, output, interruption, status):
    vecinos.save(vecinos.KNNRegressor(1).fit([[1], [2]], [4, 6]), tmp_path / "m")
    (tmp_path / output).write_text("kept")
    setup = f"""
import shutil
from vecinos.model.fitted import FittedKNN
class InAFinalizer:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def interrupted(*_, **__):
    {interruption}
def remove_after_another_signal(*given, remove=shutil.rmtree, **options):
    signal.raise_signal(signal.SIGTERM)
    remove(*given, **options)
FittedKNN.predict, shutil.rmtree = interrupted, remove_after_another_signal
"""
    done = signalled(tmp_path, setup, f"predict m - -o {output}", piped="x\n1\n")
    assert (done.returncode, done.stderr) == (status, "")
    assert files_in(tmp_path) == {"m", output}
    assert (tmp_path / output).read_text() == "kept"


@posix_only
@pytest.mark.parametrize("send", ["kill", "killpg"])
@pytest.mark.slow
def test_a_signal_leaves_no_draft_of_shards_and_no_worker(tmp_path, send):
    pytest.importorskip("distributed")
    (tmp_path / "rows").mkdir()
    pl.DataFrame({"x": np.arange(40) / 8, "y": np.arange(40) % 2}).write_parquet(
        tmp_path / "rows" / "1.parquet"
    )
    setup = f"""
from vecinos.persistence import folder as storage
storage._publish = lambda *_: (os.{send}(os.getpid(), signal.SIGTERM), threading.Event().wait())
"""
    done = signalled(tmp_path, setup, "train rows -t y -k 1 --folds 2 --repeats 1 -o m --workers 1")
    assert (done.returncode, done.stderr) == (143, "")
    # All of Dask's clusters share one folder and its locks, which any run leaves.
    shared = {f"temporary/dask-scratch-space{name}" for name in ("", "/global.lock", "/purge.lock")}
    assert files_in(tmp_path) - shared == {"rows", "rows/1.parquet"}


@posix_only
def test_the_process_that_helps_to_compile_ends_with_a_killed_parent(tmp_path):
    code = """
import os, signal, subprocess, joblib, vecinos
class Helper(subprocess.Popen):
    def __init__(self, *given, **options):
        super().__init__(*given, **options | {"stderr": None})  # so that the test waits for it
        os.kill(os.getpid(), signal.SIGKILL)
model = vecinos.KNNRegressor(1)
subprocess.Popen, joblib.cpu_count = Helper, lambda: 2
model.fit([[1], [2]], [4, 6]).predict([[0]])
"""
    where = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=where, capture_output=True, timeout=300)
    assert done.returncode == -signal.SIGKILL
    assert len(list(tmp_path.rglob("*.nbc"))) < 3


@posix_only
@pytest.mark.slow
def test_only_a_running_command_handles_signals_and_nohup_is_heeded():
    code = f"""
import signal
from vecinos.cli.app import app, main
signal.signal(signal.SIGHUP, signal.SIG_IGN)
{PREDICT}
app.command("hang-up")(lambda: signal.raise_signal(signal.SIGHUP))
try:
    main(["hang-up"])
except SystemExit as ended:
    print(ended.code, signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)
"""
    assert python(code).stdout == "[5.]\n0 True\n"
