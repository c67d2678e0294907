import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.markov.coherent.sample import compute_token_flags
from bot.markov.string_table import StringTable

# Lengths are on both sides of 8 and 16 bytes, where the record format changes.
strings = st.builds(
    lambda stem, end: "x" * stem + end,
    st.sampled_from([0, 6, 14, 40]),
    st.text("abé猫🙂", max_size=3),
)


@settings(max_examples=100, derandomize=True, database=None)
@given(st.lists(st.lists(strings, min_size=1), max_size=5), strings)
def test_table_matches_a_dict(batches, query):
    table, string_ids = StringTable(), {}
    for batch in batches:
        for string, string_id in zip(
            batch, table.intern_strings(" ".join(batch), " "), strict=True
        ):
            assert string_ids.setdefault(string, string_id) == string_id
            assert table[string_id] == string
    assert list(table.iter_from(0)) == sorted(string_ids, key=string_ids.get)
    assert table.find_id(query) == string_ids.get(query)
    matches = table.filter_by_prefix(query, np.arange(len(table)))
    assert set(matches) == {
        string_id for string, string_id in string_ids.items() if string.startswith(query)
    }


def test_ids_are_stable_across_resizes():
    table, words = StringTable(), [f"word{n}" * (1 + n % 3) for n in range(20_000)]
    string_ids = [
        string_id
        for start in range(0, len(words), 500)
        for string_id in table.intern_strings(" ".join(words[start : start + 500]), " ")
    ]
    assert sorted(string_ids) == list(range(len(words)))
    assert list(map(table.find_id, words)) == string_ids


FRAGMENTS = [*"aoxDPZ037é猫🙂.,!?'’\"()-_*#:;=<>\t\n", "<3", "<:cat:12>", "<#5>", "longish"]
words = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=5).map("".join)


@settings(max_examples=200, derandomize=True, database=None)
@given(st.lists(words, min_size=1, max_size=30))
def test_word_has_the_same_flags_as_its_shape(batch):
    table = StringTable()
    shapes, shape_indexes = table.compute_shapes(table.intern_strings(" ".join(batch), " "))
    assert [compute_token_flags(shapes[index]) for index in shape_indexes] == list(
        map(compute_token_flags, batch)
    )


def test_words_with_the_same_shape_are_grouped():
    table = StringTable()
    shapes, shape_indexes = table.compute_shapes(table.intern_strings("Don't! Won't! :D :P", " "))
    assert [shapes[index] for index in shape_indexes] == ["Aaa'a!", "Aaa'a!", ":D", ":P"]
    assert len(shapes) == 3
