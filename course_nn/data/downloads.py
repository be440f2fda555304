"""Find a public data set's files, check their content, and fetch what is missing or damaged."""

import gzip
import hashlib
import os
import shutil
import tarfile
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from course_nn.errors import BadInput

TIMEOUT = 20  # seconds of silence from a server


@dataclass(frozen=True)
class Source:
    folder: str
    mirrors: tuple[str, ...]  # addresses that a file's name, or the archive's, is appended to
    files: dict[str, str]  # name: SHA-256 of the content, after undoing any .gz
    archive: str | None = None  # the one .tar.gz that holds them all

    @property
    def digest(self) -> str:
        return hashlib.sha256("".join(self.files.values()).encode()).hexdigest()


def data_folder() -> Path:
    return Path(os.environ.get("COURSE_NN_DATA") or cache_folder()).expanduser()


def cache_folder() -> Path:
    return platformdirs.user_cache_path("course-nn")


def read(source: Source, name: str) -> bytes:
    """A file's checked content."""
    path = data_folder() / source.folder / name
    content = _content_if_intact(path, source.files[name])
    return _fetch(source, path) if content is None else content


def _content_if_intact(path: Path, sha256: str) -> bytes | None:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error):
        return None
    return content if hashlib.sha256(content).hexdigest() == sha256 else None


def _fetch(source: Source, path: Path) -> bytes:
    import pooch  # both are slow to import, and seldom needed
    from filelock import FileLock

    problem = f"{path} is {'damaged' if path.exists() else 'missing'}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.parent / ".download.lock").acquire()  # a study's runs start together
    except OSError as error:
        raise BadInput(
            f"{problem}, and its folder cannot be written: {error.strerror}. "
            "Point COURSE_NN_DATA at another folder."
        ) from None

    download = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=2**16)
    with lock, tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        reason = ""
        for mirror in source.mirrors:
            if (content := _content_if_intact(path, source.files[path.name])) is not None:
                return content
            target = Path(scratch, source.archive or path.name)
            try:
                download(mirror + target.name, str(target), None)
                if source.archive:
                    _unpack(target, set(source.files))
            except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
                reason = f"{mirror}{target.name} gave {type(error).__name__}"
                continue
            reason = f"what came from {mirror}{target.name} has the wrong checksum"
            for name, sha256 in source.files.items():
                if _content_if_intact(Path(scratch, name), sha256) is not None:
                    Path(scratch, name).replace(path.parent / name)
    if (content := _content_if_intact(path, source.files[path.name])) is not None:
        return content
    raise BadInput(
        f"{problem}, and could not be downloaded: {reason}. Check the network, point "
        "COURSE_NN_DATA at a folder that has it, or use data=digits, which needs no download."
    )


def _unpack(archive: Path, names: set[str]) -> None:
    with tarfile.open(archive) as members:
        for member in members:
            name = Path(member.name).name
            if name in names and (content := members.extractfile(member)):
                with (archive.parent / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
