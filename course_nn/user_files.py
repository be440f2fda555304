"""Open a user's text file."""

import unicodedata
from pathlib import Path

from bs4.dammit import UnicodeDammit

from course_nn.errors import BadInput

MAX_BYTES = 2**30
ENCODINGS = ["utf-8", "windows-1252"]  # in this order, unless a byte-order mark says otherwise


def read_text(name: str | Path) -> str:
    """The text, with \\n for every line end and one spelling for each accented letter."""
    path = Path(name)
    if not path.is_file():
        raise BadInput(f"{path} is {'a folder, not a file' if path.is_dir() else 'missing'}.")
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of 1 GiB.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise BadInput(f"{path} is not a text file. Save it as plain text or CSV, in UTF-8.")
    if not text.strip():
        raise BadInput(f"{path} is empty.")
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
