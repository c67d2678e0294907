"""Writes shuffled sheets for blind raters, and reads their answers."""

import json
import math
import re
from pathlib import Path

_ANSWER_FORMAT = """\
Read and judge every item yourself. Write one answer for each, as number:letter, separated by spaces
or line breaks, in a file named like this sheet with the extension .answers.

"""


def write_sheets(directory, prefix, instructions, items, max_lines, rng):
    """Write the texts of the (key, text) `items`. Return each sheet's keys, by its name."""
    rng.shuffle(items)
    sheet_count, keys_by_sheet = math.ceil(len(items) / max_lines), {}
    for index in range(sheet_count):
        name, sheet_items = f"{prefix}-{index + 1}", items[index::sheet_count]
        lines = "".join(f"{number}\t{text}\n" for number, (_, text) in enumerate(sheet_items))
        Path(directory, f"{name}.txt").write_text(instructions + _ANSWER_FORMAT + lines, "utf-8")
        keys_by_sheet[name] = [key for key, _ in sheet_items]
    return keys_by_sheet


def read_answers(directory, key_file):
    """Yield (sheet name, key, letter). `key_file` holds results of `write_sheets` as JSON."""
    for name, keys in json.loads(Path(key_file).read_text()).items():
        if (path := Path(directory, f"{name}.answers")).exists():
            for number, letter in re.findall(r"(\d+):([a-z])", path.read_text()):
                yield name, keys[int(number)], letter
