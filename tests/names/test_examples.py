import json

import pytest

from bot.errors import BadInputError
from bot.names.examples import MAX_LIST_BYTES, MIN_EXAMPLES
from bot.names.theme_file import read_theme_file

NAMES = [
    *("Borin", "Dagna", "Éowen", "O'Rourke", "Mary-Anne", "Old Tom", "Harbek", "Kildra"),
    *("Morgran", "Rurik", "Taklin", "Vondal"),
]


def read_examples(data, filename):
    [examples] = read_theme_file(data, filename).sections.values()
    return examples


def format_lines(template, header=""):
    return header + "".join(template.format(n=n, name=name) for n, name in enumerate(NAMES, 1))


LIST_FORMATS = {
    "plain": format_lines("{name}\n"),
    "bom and crlf": format_lines("{name}\r\n", "\ufeff"),
    "old mac": format_lines("{name}\r"),
    "blank lines": format_lines("  {name} \n\n", "\n"),
    "commas": ", ".join(NAMES),
    "semicolons": ";".join(NAMES),
    "tabs": "\t".join(NAMES),
    "json": json.dumps(NAMES, ensure_ascii=False),
    "json object": json.dumps({"description": "Hill folk", "firstNames": NAMES}, indent=2),
    "json with a comment": "// exported\n" + json.dumps({"names": NAMES}),
    "total in a later column": format_lines("{n},{name}\n", "count,name\n") + "78,Total\n",
    "json records": json.dumps([{"Name": name, "job": "smith"} for name in NAMES]),
    "two header rows": format_lines("{name},north,{n}\n", "Details,,Values\nname,origin,count\n"),
    "total row": format_lines("{name},north,{n}\n", "name,origin,count\n") + "Total,,78\n",
    "total line": format_lines("{name}\n") + "Grand total: 12\n",
    "names in brackets": format_lines("[{name}]\n"),
    "numbered": format_lines("{n}. {name}\n"),
    "numbered in brackets": format_lines("({n}) {name}\n"),
    "numbered with a hash": format_lines("#{n} {name}\n"),
    "numbered with a dash": format_lines("{n} - {name}\n"),
    "bullets": format_lines("• **{name}**\n"),
    "quotes": format_lines("“{name}”,\n"),
    "curly apostrophe": format_lines("{name}\n").replace("'", "’"),
    "decomposed accent": format_lines("{name}\n").replace("É", "E\u0301"),
    "header": format_lines("{name}\n", "NAME\n"),
    "title": format_lines("{name}\n", "Folk of the northern hold\n=====\n\n"),
    "title and header": format_lines(
        "{name}\n", "Our campaign's folk\nExported on 3 May\n\nName\n"
    ),
    "comment": format_lines("{name}\n", "# Dwarves\n"),
    "label": "Dwarves:\nMale: " + ", ".join(NAMES),
    "descriptions": format_lines("{name} - a smith of the old hold, now retired\n"),
    "bracketed descriptions": format_lines("{name} (smith, retired)\n"),
    "table": format_lines('{n},"smith, retired",{name}\n', "Cast\nid,job,first_name\n"),
    "spreadsheet": format_lines("{name};;\n", "sep=;\nName;;\n;;\n"),
    "markdown table": format_lines("| {name} | smith |\n", "| Name | Job |\n|---|---|\n"),
    "short title and header": format_lines("{name}\n", 'Hold report\n""\nname\n'),
    "code fence": format_lines("{name}\n", "```csv\n") + "```\n",
    "colour codes": format_lines("\x1b[32m{name}\x1b[0m\n"),
    "html": format_lines("<li><b>{name}</b>&nbsp;</li>\n").replace("'", "&#39;"),
    "table of characters": format_lines("{name},Ironhold\n", "Character,Home\n"),
    "multiline cells": format_lines('{name},"a ""smith""\r\nRetired"\r\n', "Name,Notes\r\n"),
    "mixed delimiters": ",".join(NAMES[:4]) + ";" + "、".join(NAMES[4:]),
    "unclosed quote": format_lines("{name}\n").replace("Dagna\n", '"Dagna,'),
    "unclosed quote on every line": format_lines('{n},"{name}\n'),
    "duplicates": format_lines("{name}\n") + "BORIN\n",
}


@pytest.mark.parametrize("text", LIST_FORMATS.values(), ids=LIST_FORMATS)
def test_every_list_format_gives_the_same_examples(text):
    assert read_examples(text.encode(), "names.txt") == NAMES


def test_prose_gives_its_words_without_gutenberg_boilerplate():
    book = (
        "Licence terms\n*** START OF THE PROJECT GUTENBERG EBOOK TALE ***\n"
        "The otter couldn't find her boat, so she swam--slowly--across\nthe river to town.\n"
        "*** END OF THE PROJECT GUTENBERG EBOOK TALE ***\nDonations welcome\n"
    )
    words = read_examples(book.encode(), "tale.txt")
    assert (
        " ".join(words) == "The otter could find her boat so she swam slowly across river to town"
    )


def test_japanese_text_gives_its_katakana_words():
    words = "ピザ パスタ カレー ラーメン サラダ スープ ケーキ プリン トマト バナナ"
    text = "".join(f"今日は{word}を食べました。\n" for word in words.split())
    assert read_examples(text.encode(), "chat.txt") == words.split()


@pytest.mark.parametrize(
    "names",
    [
        "さくらこ さくらみ はなこ はなえ ゆきこ ゆきみ あきこ あきな なつみ なつえ",
        "สมชาย สมศักดิ์ ประเสริฐ วิชัย สมพร กาญจนา สุดารัตน์ ณัฐวุฒิ ศิริพร อรทัย",
    ],
)
def test_list_in_unspaced_script_is_parsed_as_a_list(names):
    assert read_examples(names.replace(" ", "\n").encode(), "names.txt") == names.split()


def test_space_separated_names_are_split():
    single_words = [name for name in NAMES if name.isalpha()] + ["Ulfar"]
    assert read_examples(" ".join(single_words).encode(), "names.txt") == single_words


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", f"0 different, and at least {MIN_EXAMPLES}"),
        (b"Borin\nborin\nDagna\n" * 20, "2 different"),
        (b"a" * (MAX_LIST_BYTES + 1), "limit of 2 MB"),
        ("\n".join(NAMES).encode("latin-1"), "Save it as UTF-8"),
        ("Borin\nDagna".encode("utf-16-le"), "Save it as UTF-8"),
        ("今天天气很好，我们去公园吧。\n".encode() * 20, "without spaces"),
        (json.dumps({"names": NAMES}).encode()[:-1], "JSON that is malformed"),
    ],
    ids=["empty", "few", "large", "latin-1", "utf-16", "unspaced", "truncated json"],
)
def test_invalid_file_is_rejected_with_its_cause(data, cause):
    with pytest.raises(BadInputError, match=f"names.txt .*{cause}"):
        read_examples(data, "names.txt")
