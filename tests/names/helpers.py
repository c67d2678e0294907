from functools import cache

from bot.names.generator import generate_names
from bot.names.model import ThemeModel
from bot.names.request import NameRequest
from bot.names.themes import load_bundled_lines


@cache
def load_model(theme):
    return ThemeModel(load_bundled_lines(theme))


def generate_themed_names(theme, **options):
    return generate_names([load_model(theme)], NameRequest(**{"random_seed": 1} | options))
