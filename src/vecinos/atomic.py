"""Resolving a user's path, and writing a file atomically."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vecinos.errors import VecinosError, os_reason


def located(path: str | os.PathLike[str]) -> Path:
    """Return the file that a user's path means, with `~` expanded.

    The guards against overwriting, the readers and the writers all call this, so that they agree on
    which file is meant.
    """
    # Path.expanduser would raise for a name such as ~draft.csv, which names no user.
    file = Path(os.path.expanduser(path))  # noqa: PTH111
    # Path turns ./~/a.csv into ~/a.csv, which a later call would take for the home folder.
    return file.absolute() if str(file).startswith("~") else file


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` only if the block raises no error."""
    check_writable(path)
    final = located(path).resolve()
    draft = final.with_name(f".vecinos-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as stream:
            if final.exists():
                shutil.copymode(final, draft)  # A private file must stay private.
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(final)
    except OSError as error:
        raise VecinosError(
            "cannot write {path!r}: {reason}", path=str(path), reason=os_reason(error)
        ) from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def editing(
    path: str | os.PathLike[str], output: str | os.PathLike[str]
) -> Iterator[Callable[[], None]]:
    """Make other edits wait while a file is read and then replaced, if `output` is that file.

    Call what it yields just before replacing. That raises an error if the file has changed all the
    same, as it can where there are no locks, or when its writer took none.
    """
    file = located(path).resolve()
    if file != located(output).resolve() or not file.is_file():
        yield lambda: None
        return
    with ExitStack() as stack:
        with suppress(OSError):  # Some network drives have no locks.
            while sys.platform != "win32":
                import fcntl

                stream = stack.enter_context(file.open("r+b"))
                fcntl.flock(stream, fcntl.LOCK_EX)
                # The edit that this one waited for has put another file in its place.
                if os.path.samestat(os.fstat(stream.fileno()), file.stat()):
                    break
                stream.close()
        before = _version(file)

        def check_unchanged() -> None:
            if _version(file) != before:
                raise VecinosError(
                    "{path!r} was changed by another program meanwhile, and is left as that one "
                    "wrote it; try again",
                    path=os.fspath(path),
                )

        yield check_unchanged


def _version(file: Path) -> tuple[int, ...]:
    with suppress(OSError):
        found = file.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return ()


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Write a file whole, or not at all."""
    with replacing(path) as stream:
        stream.write(data)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a destination that cannot work, before any long work is spent on it."""
    if not isinstance(path, str | os.PathLike):
        raise VecinosError(
            "give the path of a file to write, not a {type}", type=type(path).__name__
        )
    final = located(path).resolve()
    if final.exists() and not final.is_file():
        raise VecinosError(
            "cannot write {path!r}: it is a folder or a device, not a file", path=str(path)
        )
    if not final.parent.is_dir():
        raise VecinosError("cannot write {path!r}: its folder does not exist", path=str(path))
    if not os.access(final.parent, os.W_OK) or (final.exists() and not os.access(final, os.W_OK)):
        raise VecinosError("cannot write {path!r}: it, or its folder, is read-only", path=str(path))
    try:
        # On Windows a program can keep others from writing a file, and only opening it shows that.
        os.close(os.open(final, os.O_WRONLY))
    except PermissionError as error:
        raise VecinosError(
            "cannot write {file!r}: it is open in another program, such as Excel; close it there, "
            "or choose another name",
            file=str(path),
        ) from error
    except OSError:
        pass  # The file is new, or else the writing will report the fault.
