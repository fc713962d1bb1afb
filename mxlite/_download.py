"""Fetching files: with progress, a hash check and retries, and never leaving half a file."""

from __future__ import annotations

import hashlib
import os
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

from ._files import Path, atomic_write
from .base import MXNetError, MXValueError

_DEFAULT_REPO = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_CHUNK_BYTES = 1 << 18
_TIMEOUT_SECONDS = 60
_PROGRESS_SECONDS = 0.5

replace_file = os.replace


class DownloadError(MXNetError, OSError):
    """A file could not be fetched, or did not arrive intact."""


def _get_repo_url() -> str:
    """Where models and datasets are fetched from: MXNET_GLUON_REPO, or else MXNet's own store."""
    return os.environ.get("MXNET_GLUON_REPO", _DEFAULT_REPO).rstrip("/") + "/"


def _get_repo_file_url(namespace: str, filename: str) -> str:
    return f"{_get_repo_url()}{namespace}/{filename}"


def _chunks(file: Any) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


def check_sha1(filename: Path, sha1_hash: str) -> bool:
    """Whether a file has this SHA-1 hash, given in hexadecimal."""
    digest = hashlib.sha1()
    with open(filename, "rb") as file:
        for chunk in _chunks(file):
            digest.update(chunk)
    return digest.hexdigest() == sha1_hash.lower()


def download(
    url: str,
    path: Path | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch `url` to `path`, a file or a folder, and return the file's name.

    A file that is there already is kept, unless `overwrite` is set or its hash is wrong.
    """
    from http.client import HTTPException  # slow to import, like urllib

    if retries < 0:
        raise MXValueError(f"retries must be at least 0, not {retries}")
    target = _target(url, path)
    is_present = os.path.exists(target) and not overwrite
    if is_present and (not sha1_hash or check_sha1(target, sha1_hash)):
        return target
    if not verify_ssl:
        warnings.warn(f"Unverified HTTPS request to {url}: verify_ssl is off", stacklevel=2)
    os.makedirs(os.path.dirname(os.path.abspath(target)), exist_ok=True)
    for attempts_left in range(retries, -1, -1):
        print(f"Downloading {target} from {url}...")
        try:
            _fetch(url, target, sha1_hash, verify_ssl)
            break
        except (OSError, HTTPException) as error:
            if attempts_left == 0:
                raise DownloadError(f"could not download {url} to {target}: {error}") from error
            print(f"The download failed ({error}); attempts left: {attempts_left}")
    return target


def _target(url: str, path: Path | None) -> str:
    folder = "" if path is None else os.path.expanduser(path)
    if path is not None and not os.path.isdir(folder):
        return folder
    name = url.rpartition("/")[2]
    if name in ("", ".", ".."):
        raise MXValueError(f"the URL {url} does not end in a file name, so `path` must give one")
    return os.path.join(folder, name)


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    import ssl
    from urllib.error import HTTPError
    from urllib.request import urlopen

    context = None if verify_ssl else ssl._create_unverified_context()
    try:
        response = urlopen(url, timeout=_TIMEOUT_SECONDS, context=context)
    except HTTPError as error:
        error.close()  # it holds the connection
        raise
    digest = hashlib.sha1()
    with response, atomic_write(target) as file:
        for chunk in _with_progress(response):
            digest.update(chunk)
            file.write(chunk)
        if sha1_hash and digest.hexdigest() != sha1_hash.lower():
            raise DownloadError(f"its SHA-1 hash is {digest.hexdigest()}, not {sha1_hash}")


def _with_progress(response: Any) -> Iterator[bytes]:
    """The body's chunks. Raises if there are fewer bytes than the server announced."""
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() else 0
    received, shown_at = 0, time.monotonic()

    def show(end: str) -> None:
        share = f" ({received / total:.0%})" if total else ""
        print(f"\r{received / 1e6:.1f} MB{share}", end=end, file=sys.stderr, flush=True)

    for chunk in _chunks(response):
        yield chunk
        received += len(chunk)
        if time.monotonic() - shown_at > _PROGRESS_SECONDS:
            shown_at = time.monotonic()
            show("")
    show("\n")
    if received < total:
        raise DownloadError(f"the connection closed after {received} of {total} bytes")
