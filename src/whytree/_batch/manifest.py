"""The file that says what a folder of parts was made from, and which parts belong to it."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from whytree._errors import InputError, listing
from whytree._files import draft_of
from whytree._results.stored import Fields, stamp

NAME = "_whytree.json"  # readers of Parquet folders skip names that start with an underscore
UNFINISHED = ".whytree-partial"
VERSION = 2  # version 1 does not list the parts


def digest(files: Iterable[Path]) -> str:
    """Hash the contents of files."""
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def part_name(number: int) -> str:
    """Return the name of a part's file."""
    return f"part-{number:08d}.parquet"


def text_of(fields: Mapping[str, Any]) -> str:
    """Return a manifest as it is stored."""
    return json.dumps({**stamp("output", VERSION), **fields}, indent=1)


def write(folder: Path, fields: Mapping[str, Any]) -> None:
    """Store a folder's manifest, whole or not at all."""
    with draft_of(folder / NAME, folder.parent) as draft:
        draft.write_text(text_of(fields), encoding="utf-8")


def whole_folder(folder: Path) -> tuple[list[Path], str]:
    """Return a finished folder's parts, and its model's fingerprint. Refuse any other folder."""
    place = folder.resolve()
    if UNFINISHED in (place.suffix, place.parent.suffix):
        raise not_whole(folder, "its run is unfinished, and --resume goes on with it")
    try:
        manifest = Fields.open(json.loads((folder / NAME).read_bytes()), "output", VERSION)
    except (FileNotFoundError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise not_whole(folder, f"its {NAME} is missing or damaged") from error
    found = {path.name for path in folder.iterdir() if not path.name.startswith((".", "_"))}
    if manifest.data["version"] == 1:
        count = sum(bool(re.fullmatch(r"part-\d+\.parquet", name)) for name in found)
        hashes = dict.fromkeys(map(part_name, range(count)))
    elif "parts" in manifest.data:
        hashes = manifest.get("parts", dict)
    else:
        raise not_whole(folder, "its run is unfinished")
    if lost := sorted(hashes.keys() - found):
        raise not_whole(folder, f"it lacks {listing(lost)}")
    if foreign := sorted(found - hashes.keys()):
        raise not_whole(folder, f"its run did not write {listing(foreign)}")
    for name, written in hashes.items():
        if written not in (None, digest([folder / name])):
            raise not_whole(folder, f"{name} is damaged, or comes from another run")
    return [folder / name for name in hashes], manifest.get("the model", str)


def not_whole(path: Path, cause: object) -> InputError:
    """Return the error for an output that is not as it was written."""
    return InputError(f"{path} is not a whole output of whytree: {cause}.")
