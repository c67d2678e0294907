"""The speed of each file reader, beside JSON Lines: `python -m benchmarks.importers`.

Every format holds the same messages. The time is CPU time, the best of several interleaved runs.
"""

import time
from collections import deque
from importlib import resources
from io import BytesIO
from itertools import cycle, islice

from bot.importers.detection import parse_file
from bot.importers.records import to_messages
from tests.importers.writers import WRITERS, Message, to_bytes, write_prose, write_subtitles

MESSAGE_COUNT = 50_000
RUN_COUNT = 3


def make_files():
    texts = (resources.files("bot") / "data" / "sample_chat.txt").read_text("utf-8").splitlines()
    base = Message("")
    messages = [
        Message(
            text,
            base.author + index % 50,
            base.id + index,
            1_700_000_000 + 47 * index,
            f"member{index % 50}",
        )
        for index, text in enumerate(islice(cycle(texts), MESSAGE_COUNT))
    ]
    sentences = [f"{message.text.capitalize()}." for message in messages]
    paragraphs = [sentences[index : index + 8] for index in range(0, MESSAGE_COUNT, 8)]
    return {name: to_bytes(write(messages)) for name, write in WRITERS.items()} | {
        "subtitles": to_bytes(write_subtitles(messages)),
        "prose": to_bytes(write_prose(paragraphs)),
    }


def measure_seconds(data, convert):
    start = time.process_time()
    deque(convert(parse_file(BytesIO(data), "chat").records), maxlen=0)
    return time.process_time() - start


def main():
    files = make_files()
    seconds = {(name, convert): [] for name in files for convert in (iter, to_messages)}
    for _ in range(RUN_COUNT):
        for (name, convert), samples in seconds.items():
            samples.append(measure_seconds(files[name], convert))
    print(f"{'format':24}{'messages/s':>12}{'reader':>8}{'cleaned':>9}{'MB/s':>7}")
    for name, data in files.items():
        best = min(seconds[name, iter])
        reader_ratio, cleaned_ratio = (
            min(seconds["json_lines", convert]) / min(seconds[name, convert])
            for convert in (iter, to_messages)
        )
        print(
            f"{name:24}{MESSAGE_COUNT / best:12,.0f}{reader_ratio:7.2f}x{cleaned_ratio:8.2f}x"
            f"{len(data) / best / 1e6:7.1f}"
        )


if __name__ == "__main__":
    main()
