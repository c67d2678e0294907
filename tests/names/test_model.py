from bot.names.model import ModelCache
from bot.names.themes import load_bundled_examples

EXAMPLES = load_bundled_examples("dwarf")[:40]


def test_cache_replaces_a_model_whose_examples_changed():
    cache = ModelCache()
    original = cache.get_or_build("theme", EXAMPLES)
    replacement = cache.get_or_build("theme", EXAMPLES[:20])
    assert replacement is not original
    assert cache.nbytes == replacement.nbytes


def test_model_larger_than_max_bytes_is_returned_but_not_cached():
    cache = ModelCache(max_bytes=1)
    assert cache.get_or_build("theme", EXAMPLES).has_example(EXAMPLES[0].lower())
    assert cache.nbytes == 0
