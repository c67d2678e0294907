"""The slices of public chat on which sentences are tuned, and those on which they are evaluated."""

from functools import cache
from pathlib import Path
from zlib import crc32

from benchmarks.chat import read_chat
from bot.markov.corpus import Corpus
from bot.text.cleaning import clean_message

_MESHCORE = (
    "general-chat--meshos",
    "general-chat--ripple-gui",
    "regional-channels--uk-merseyside-manchester-cheshire-plain",
    "regional-channels--pacific-northwest-usa",
)
_MESHCORE_TUNING_SUFFIXES = (
    "meshos", "ripple-gui", "cheshire-plain", "pacific-northwest-usa", "off-topic",
    "ha-development", "and-washington", "lincolnshire-uk", "east-tn-va", "coast-of-england",
    "southern-alberta", "ios-ipados", "open-app", "zephcore-playground",
)  # fmt: skip
_MESHCORE_HELD_OUT_SUFFIXES = (
    "uk-yorkshire-mesh", "north-east-england", "usa-nebraska", "letsmesh-net", "other-meshes",
    "bay-area-california", "hampshire-surrey", "usa-california", "notts-etc", "meshcore-bot",
    "3401-13302",
)  # fmt: skip
_GITTER = ("Casual", "linux", "GameDev", "CampCounselors", "Tampa", "LiveCoding", "python")


def _select_first(file_stem, channel_names, count):
    return file_stem, lambda name: name in channel_names, slice(count)


def _select_by_suffix(file_stem, suffixes, count, start=0):
    return file_stem, lambda name: name.endswith(suffixes), slice(start, start + count)


def _select_last_excluding(file_stem, channel_names, count):
    return file_stem, lambda name: name not in channel_names, slice(-count, None)


TUNING = {
    "meshos": _select_first("discord-meshcore", _MESHCORE[:1], 2000),
    "ripple": _select_first("discord-meshcore", _MESHCORE[1:2], 2000),
    "mersey": _select_first("discord-meshcore", _MESHCORE[2:3], 2000),
    "northwest": _select_first("discord-meshcore", _MESHCORE[3:], 2000),
    "meshcore-10k": _select_first("discord-meshcore", _MESHCORE, 11_000),
    "casual": _select_first("gitter", ["Casual"], 2000),
    "gamedev": _select_first("gitter", ["GameDev"], 2000),
    "linux": _select_first("gitter", ["linux"], 2000),
    "counselors": _select_first("gitter", ["CampCounselors"], 2000),
    "tampa": _select_first("gitter", ["Tampa"], 2000),
    "live-coding": _select_first("gitter", ["LiveCoding"], 2000),
    "python": _select_first("gitter", ["python"], 2000),
    "ubuntu-2k": _select_first("ubuntu", ["ubuntu"], 2000),
    "gitter-50k": _select_first("gitter", _GITTER, 50_000),
    "ubuntu-50k": _select_first("ubuntu", ["ubuntu"], 50_000),
    "russian": _select_first("gitter", ["Russian"], 3000),
    "ja-10k": _select_first("ja", ["ja"], 10_000),
    "calgary": _select_by_suffix("gitter", "Calgary", 2000),
    "counselors-20k": _select_by_suffix("gitter", ("CampCounselors", "linux", "Seattle"), 20_000),
    "discord-17k": _select_by_suffix("discord-meshcore", _MESHCORE_TUNING_SUFFIXES, 20_000),
    "gitter-20k": _select_by_suffix("gitter", ("Casual", "LiveCoding", "GameDev"), 20_000),
    "ubuntu-20k": _select_by_suffix("ubuntu", "", 20_000),
    "ubuntu-second-20k": _select_by_suffix("ubuntu", "", 20_000, 100_000),
}
# Further slices, which only supply labelled words for the playful mode.
TUNING |= {
    f"{suffix}-{start}": _select_by_suffix(file_stem, suffix, 2000, start)
    for file_stem, suffix, starts in [
        ("discord-meshcore", "off-topic", [0]),
        ("discord-meshcore", "and-washington", [0]),
        ("discord-meshcore", "ha-development", [0]),
        ("discord-meshcore", "meshos", [2000]),
        ("gitter", "Casual", [2000, 4000, 6000]),
        ("gitter", "CampCounselors", [0, 4000, 8000]),
        ("gitter", "linux", [0, 4000]),
        ("gitter", "GameDev", [0, 3000]),
        ("gitter", "LiveCoding", [0, 4000]),
        ("gitter", "Portland", [0]),
        ("gitter", "Seattle", [0]),
        ("gitter", "python", [0]),
        ("gitter", "Tampa", [2000]),
        ("ubuntu", "ubuntu", [40_000, 60_000, 80_000, 140_000]),
    ]
    for start in starts
}
# The English ones of those that share few messages, from which new labels are drawn.
LABELLED = [
    *("meshos", "ripple", "mersey", "northwest", "casual", "ubuntu-2k", "calgary", "tampa"),
    *("counselors-20k", "discord-17k", "gitter-20k", "ubuntu-20k"),
    *(name for name in TUNING if name.endswith("0") and name != "Casual-2000"),
]

HELD_OUT = {
    "yorkshire": _select_first("discord-meshcore", ["regional-channels--uk-yorkshire-mesh"], 2000),
    "north-east": _select_first(
        "discord-meshcore", ["regional-channels--north-east-england"], 2000
    ),
    "nebraska": _select_first("discord-meshcore", ["regional-channels--usa-nebraska"], 2000),
    "data-science": _select_first("gitter", ["DataScience"], 2000),
    "discord-held-out-20k": _select_by_suffix(
        "discord-meshcore", _MESHCORE_HELD_OUT_SUFFIXES, 20_000
    ),
    "gitter-held-out-20k": _select_by_suffix(
        "gitter", ("DataScience", "java", "ruby", "NewYorkCity"), 20_000
    ),
    "ja-held-out": _select_by_suffix("ja", "", 10_000, 10_000),
}
SMALL = ["yorkshire", "north-east", "nebraska", "data-science"]
LARGE = ["discord-held-out-20k", "gitter-held-out-20k"]
# The Russian chat is too small to split, so the join weights were fitted on it too.
OTHER_LANGUAGES = ["russian", "ja-held-out"]


@cache
def _load_chat(directory, file_stem):
    return read_chat(Path(directory).glob(f"{file_stem}.jsonl*"))


def load_messages(directory, name):
    """Return (author id, cleaned text) pairs. Empty texts are kept, so indexes are stable."""
    file_stem, is_selected, message_slice = (TUNING | HELD_OUT)[name]
    lines = [line for line in _load_chat(directory, file_stem) if is_selected(line.channel)]
    return [
        (crc32(str(line.author).encode()), clean_message(line.text))
        for line in lines[message_slice]
    ]


def load_texts(directory, name):
    return [text for _, text in load_messages(directory, name)]


def build_corpus(messages):
    return Corpus.from_messages([(None, text) for text in messages])
