"""Finding the files of a well-known dataset. Only what is missing is downloaded and checked."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from ..._download import _get_repo_file_url, download
from ..._files import Path, atomic_write
from ...base import MXValueError, data_dir


def dataset_root(root: Path | None, dataset: str) -> Path:
    return os.path.join(data_dir(), "datasets", dataset) if root is None else root


def fetch(root: str, dataset: str, name: str, sha1: str) -> str:
    """The path of a file in `root`, or of its unzipped form."""
    path = os.path.join(root, name)
    for present in filter(os.path.exists, (path, path.removesuffix(".gz"))):
        return present
    return download(_get_repo_file_url(f"gluon/dataset/{dataset}", name), path, sha1_hash=sha1)


def unpack(root: str, dataset: str, names: Sequence[str], archive: str, sha1: str) -> list[str]:
    """The paths of files in `root`. Those that are missing are taken out of an archive."""
    missing = {name for name in names if not os.path.exists(os.path.join(root, name))}
    if missing:
        source = fetch(root, dataset, archive, sha1)
        for path, member in _members(source):
            # Only names that were asked for are written, so an archive cannot choose where.
            if (name := os.path.basename(path)) in missing:
                with atomic_write(os.path.join(root, name)) as file:
                    shutil.copyfileobj(member, file)
                missing.remove(name)
        if missing:
            raise MXValueError(f"{source} does not contain {', '.join(sorted(missing))}")
    return [os.path.join(root, name) for name in names]


def _members(archive: str) -> Iterator[tuple[str, Any]]:
    import tarfile  # slow to import, like zipfile
    import zipfile

    if archive.endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                with zipped.open(name) as member:
                    yield name, member
    else:
        with tarfile.open(archive) as tar:
            yield from ((entry.name, tar.extractfile(entry)) for entry in tar if entry.isfile())
