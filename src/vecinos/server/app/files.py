"""The files that the app was given or has made, which it keeps in a private folder."""

import hashlib
import itertools
import os
import re
import secrets
import shutil
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vecinos.errors import VecinosError

_NOT_IN_A_NAME = r'[\x00-\x1f<>:"/\\|?*]'
_NOT_IN_A_NAME_HERE = _NOT_IN_A_NAME if os.name == "nt" else r"[\x00-\x1f/]"
_LONGEST_STEM = 50  # With four bytes to a letter and an ending, any file system takes this many.


@dataclass(eq=False)
class File:
    """A file under a random name at `path`. Users, messages and commands know it by `name`."""

    name: str
    path: Path

    @classmethod
    def new(cls, folder: Path, name: str) -> "File":
        """Reserve a path, whose file is deleted once nothing refers to it."""
        name = re.sub(_NOT_IN_A_NAME_HERE, "_", name).encode(errors="replace").decode()
        if len(name.encode()) > 255:
            name = name[:_LONGEST_STEM] + Path(name).suffix[:10]
        file = cls(name if name.strip(". ") else "_", folder / secrets.token_hex(8))
        weakref.finalize(file, file.path.unlink, missing_ok=True)
        return file

    @classmethod
    def copy_of(cls, folder: Path, original: Path) -> "File":
        file = cls.new(folder, original.name)
        try:
            shutil.copyfile(original, file.path)
        except OSError as error:
            raise VecinosError(
                "cannot read {file}: {reason}", file=str(original), reason=error.strerror
            ) from None
        return file

    def rename_apart_from(self, others: Iterable["File"]) -> None:
        """Add a number to its name if a different file has it, since commands may need both."""
        taken = {one.name for one in others if one.digest != self.digest}
        name, numbers = Path(self.name), itertools.count(2)
        while self.name in taken:
            self.name = f"{name.stem[:_LONGEST_STEM]} ({next(numbers)}){name.suffix}"

    @property
    def key(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return safe_stem(Path(self.name).stem)

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()


def safe_stem(text: str) -> str:
    """Make the start of a name that browsers save as it is, so that commands can refer to it."""
    return re.sub(r"[^\w ]+", "-", text)[:_LONGEST_STEM].strip("- ") or "vecinos"
