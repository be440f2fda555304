"""Open a user's text file."""

import unicodedata
from pathlib import Path

import charset_normalizer

from course_nn.errors import BadInput

MAX_BYTES = 2**30
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(name: str | Path) -> str:
    """The text, with \\n for every line end and one spelling for each accented letter."""
    path = Path(name)
    if not path.is_file():
        raise BadInput(f"{path} is {'a folder, not a file' if path.is_dir() else 'missing'}.")
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of 1 GiB.")
    decoded = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=100).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise BadInput(f"{path} is not a text file. Save it as plain text or CSV, in UTF-8.")
    if not text.strip():
        raise BadInput(f"{path} is empty.")
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
