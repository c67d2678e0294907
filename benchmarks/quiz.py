"""Writes a blind sheet of the quiz game "Real or Mynah?", and scores a rater's answers.

python -m benchmarks.quiz sheet CHAT_DIRECTORY SHEET KEY
python -m benchmarks.quiz score KEY ANSWERS
"""

import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.channels import load_texts
from bot import snowflakes
from bot.models import ChannelRef, Message, QuizGame
from bot.services.container import open_services
from bot.services.quiz import REAL_CHOICE
from bot.text.cleaning import to_display_text

INSTRUCTIONS = """\
Each numbered line is either a real chat message or one that a program made by joining parts of real
messages. About half are real. Guess for each, as number:r (real) or number:g (generated).

"""
_CHANNELS = ("yorkshire", "nebraska", "meshcore-rest-50k", "gitter-rest-50k")
_ROUNDS_PER_CHANNEL = 60


async def play_rounds(chat_directory):
    with tempfile.TemporaryDirectory() as directory:
        async with open_services(Path(directory, "quiz.db"), 256) as services:
            for chain_id, name in enumerate(_CHANNELS, 1):
                ref, texts = ChannelRef(1, chain_id), load_texts(chat_directory, name)
                await services.channels.start_learning(ref, 1)
                numbered = enumerate(map(to_display_text, texts), snowflakes.from_current_time())
                await services.ingestor.store_messages(
                    ref, [Message(i, None, t) for i, t in numbered]
                )
                for round_id in range(1, _ROUNDS_PER_CHANNEL + 1):
                    question = await services.quiz.start_round(ref, QuizGame.REAL, round_id)
                    await services.quiz.finish_round(round_id)
                    yield question.text, "r" if question.quiz_round.answer == REAL_CHOICE else "g"


def write_sheet(chat_directory, sheet, key):
    async def collect_rounds():
        return [each async for each in play_rounds(chat_directory)]

    texts, answers = zip(*asyncio.run(collect_rounds()), strict=True)
    lines = "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))
    Path(sheet).write_text(INSTRUCTIONS + lines, "utf-8")
    Path(key).write_text(json.dumps(answers))


def score_answers(key, answers):
    expected = json.loads(Path(key).read_text())
    guesses = dict(re.findall(r"(\d+):([rg])", Path(answers).read_text()))
    correct_count = sum(expected[int(number)] == guess for number, guess in guesses.items())
    print(f"{correct_count} of {len(guesses)} right: {correct_count / len(guesses):.0%}")


if __name__ == "__main__":
    {"sheet": write_sheet, "score": score_answers}[sys.argv[1]](*sys.argv[2:])
