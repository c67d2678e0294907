"""Answers a name request: checks it against the theme, applies its random seed, explains failure.

A negative `random_seed` selects a later page of another seed's names: -123 is page 3 of seed 12.
So Again can give names that are certain to differ, with a seed that reproduces them.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import batched, islice
from random import Random

from bot.errors import BadInputError, NoResultError
from bot.names.composer import NameComposer
from bot.names.definition import ThemeDefinition
from bot.names.model import ThemeModel
from bot.names.request import Gender, Kind, NameRequest, choose_random_seed

type NamePredicate = Callable[[str], bool]

_TOO_FEW_EXAMPLES = (
    "These examples are too few or too alike to make a new name from. Add more of them."
)
# These bound the time of a request whose candidates are almost all rejected.
_BASE_ATTEMPTS = 4_000
_ATTEMPTS_PER_NAME = 20
_PAGE_COUNT = 10
# Again tries this many new seeds before it uses the next page of the previous seed.
_NEW_SEED_ATTEMPTS = 4
# Discord's integer options end at 2**53, so a larger seed has no page that a member could enter.
_MAX_PAGED_SEED = 2**53 // _PAGE_COUNT - 1


def generate_names(
    themes: Sequence[ThemeModel], request: NameRequest, *, exclude: Sequence[NamePredicate] = ()
) -> list[str]:
    """Return up to `request.count` distinct names that are not among the examples.

    `themes` is one theme, or two to blend. A name is rejected if a predicate in `exclude` is true
    for its capitalized form. Raise BadInputError if the first theme lacks the requested kind or
    gender, and NoResultError if no name can be generated.
    """

    def search_names(request: NameRequest) -> list[str]:
        base_seed, page_index = _split_seed(request.random_seed)
        composer = NameComposer(
            themes,
            Random(base_seed),
            lambda name: any(matches(name) for matches in exclude),
            _BASE_ATTEMPTS + _ATTEMPTS_PER_NAME * request.count,
        )
        names = islice(composer.iter_names(request), (page_index + 1) * request.count)
        pages = list(batched(names, request.count, strict=False))
        return list(pages[page_index % len(pages)]) if pages else []

    if not themes[0].definition.kinds:
        raise NoResultError(_TOO_FEW_EXAMPLES)
    _check_kind_and_gender(themes[0].definition, request)
    names = search_names(request)
    if not names:
        raise NoResultError(_describe_failure(request, lambda relaxed: bool(search_names(relaxed))))
    return names


def generate_other_names(
    themes: Sequence[ThemeModel],
    request: NameRequest,
    shown_names: Collection[str],
    *,
    exclude: Sequence[NamePredicate] = (),
) -> tuple[list[str], int]:
    """Return names that are not in `shown_names`, and the random seed that gives them.

    `request.random_seed` is the seed that gave `shown_names`, or None if it is unknown.
    """
    random_seeds = [choose_random_seed() for _ in range(_NEW_SEED_ATTEMPTS)]
    base_seed, page_index = _split_seed(request.random_seed)
    if base_seed is None or base_seed > _MAX_PAGED_SEED:
        base_seed, page_index = choose_random_seed(), 0
    # The first page follows the last.
    if page_index + 1 < _PAGE_COUNT:
        random_seeds.append(-(base_seed * _PAGE_COUNT + page_index + 1))
    for random_seed in (*random_seeds, base_seed):
        names = generate_names(themes, replace(request, random_seed=random_seed), exclude=exclude)
        if set(names).isdisjoint(shown_names):
            return names, random_seed
    raise NoResultError("There are no other names for this request. Loosen an option to get more.")


def _split_seed(random_seed: int | None) -> tuple[int | None, int]:
    """Return the seed of the random number generator, and the index of the page."""
    if random_seed is None or random_seed >= 0:
        return random_seed, 0
    return divmod(-random_seed, _PAGE_COUNT)


def _check_kind_and_gender(definition: ThemeDefinition, request: NameRequest) -> None:
    kind_option, gender_option = request.format_option("kind"), request.format_option("gender")
    kind, gender = request.kind or definition.kinds[0], request.gender
    if kind not in definition.kinds:
        raise BadInputError(
            f"This theme has no {kind_option} {kind}. It has: {', '.join(definition.kinds)}."
        )
    if gender == Gender.ANY:
        return
    if kind == Kind.PLACE:
        raise BadInputError(f"Place names have no gender, got {gender}. Leave {gender_option} out.")
    genders = [gender for gender in definition.genders if definition.find_sections(kind, gender)]
    if gender not in genders:
        raise BadInputError(
            f"This theme has no {gender_option} {gender}. "
            f"It has: {', '.join([Gender.ANY, *genders])}."
        )


def _describe_failure(request: NameRequest, is_satisfiable: Callable[[NameRequest], bool]) -> str:
    """Return an error message that names the options whose removal makes `request` satisfiable."""
    baseline = replace(request, count=1)
    relaxations = {
        f"change {request.format_option('seed')}": replace(baseline, seed=""),
        f"change {request.format_option('ends_with')}": replace(baseline, ends_with=""),
        f"lower {request.format_option('min_length')}": replace(baseline, min_length=None),
        f"raise {request.format_option('max_length')}": replace(baseline, max_length=None),
    }
    relaxations = {hint: relaxed for hint, relaxed in relaxations.items() if relaxed != baseline}
    unconstrained = replace(baseline, seed="", ends_with="", min_length=None, max_length=None)
    if not relaxations or not is_satisfiable(unconstrained):
        return _TOO_FEW_EXAMPLES
    sufficient_hints = [hint for hint, relaxed in relaxations.items() if is_satisfiable(relaxed)]
    hint = " or ".join(sufficient_hints) or " and ".join(relaxations)
    return f"No new name that can be read aloud and posted fits this request. Please {hint}."
