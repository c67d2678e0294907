"""The libraries that Mynah is measured beside, each used as its own documentation shows."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path


def read_stored_texts(database):
    with closing(sqlite3.connect(database)) as db:
        return [text for (text,) in db.execute("SELECT text FROM usable_messages ORDER BY id")]


def build_markovify_model(database):
    import markovify

    return markovify.NewlineText(
        "\n".join(read_stored_texts(database)), state_size=2, well_formed=False
    )


def print_markovify_sentence(database):
    print(build_markovify_model(database).make_sentence())


def save_markovify_model(database, file):
    Path(file).write_text(build_markovify_model(database).to_json(), encoding="utf-8")


def print_saved_markovify_sentence(file):
    import markovify

    print(markovify.NewlineText.from_json(Path(file).read_text(encoding="utf-8")).make_sentence())


def train_cobe(file, database):
    from cobe.brain import Brain

    brain = Brain(database)
    brain.start_batch_learning()
    with Path(file).open(encoding="utf-8") as lines:
        for line in lines:
            brain.learn(json.loads(line)["text"])
    brain.stop_batch_learning()


if __name__ == "__main__":
    commands = {
        "markovify": print_markovify_sentence,
        "markovify-save": save_markovify_model,
        "markovify-load": print_saved_markovify_sentence,
        "cobe": train_cobe,
    }
    commands[sys.argv[1]](*sys.argv[2:])
