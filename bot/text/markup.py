"""Patterns for Discord markup, shared by cleaning, tokenization and sanitization."""

# Custom emoji, channel mentions and timestamps: Discord renders each as one indivisible unit.
ATOM = r"<(?:a?:\w+:\d+|#\d+|t:-?\d+(?::[a-zA-Z])?)>"

EMOTICON = r"(?:>?[:;=]['^-]?(?:[()]+|[\]\[DPpOo3/\\|*])|<3)"

# Every ATOM and EMOTICON match contains one of these characters.
SYMBOL_CHARACTERS = ":;=<"

SHRUG = r"¯\\*_\(ツ\)\\*_/¯"

# In scripts without spaces, text follows a link directly, so their characters terminate it.
# Case-insensitive matching is disabled because it makes these wide ranges slow to compile.
_LINK_TAIL = r"(?-i:[^\s<>|`\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]*)"
_LETTER = r"A-Za-z0-9\u00c0-\u052f"
_LABELS = rf"(?<![{_LETTER}-])(?:[{_LETTER}-]{{1,63}}\.){{1,8}}"
# The "domain" group is any dotted name. It is a link only if it ends in a top-level domain.
LINK = (
    rf"(?i:(?<![a-z0-9])[a-z][a-z0-9+]{{0,20}}://{_LINK_TAIL}"
    rf"|https?://{_LINK_TAIL}"
    r"|(?<![a-z0-9])www\.\w[^\s<>|`]*"
    rf"|(?<![\d.])\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d+)?/[a-z]{_LINK_TAIL}"
    rf"|{_LABELS}(?!js/)(?:[a-z]{{2,10}}|рф)/{_LINK_TAIL}"
    rf"|(?P<domain>{_LABELS}(?:[a-z]{{2,24}}|рф))(?![{_LETTER}]))"
)

EMAIL = rf"(?<![{_LETTER}._+-])[{_LETTER}._+-]{{1,64}}@(?:[\w-]{{1,63}}\.){{1,8}}(?!\d)[{_LETTER}]+"

# A typed or exported "@name" identifies a user just as a real mention does, so both match.
MENTION = (
    r"(?:<@[!&]?\d+>|@everyone|@here|(?<![A-Za-z0-9])@(?!\d)\w(?:[\w.-]*\w)?(?:#\d{4})?)"
    r"(?:['’]s\b)?"
)

# Headings, subtext, quotes and bullets, which are markup only at the start of a line.
LINE_MARKUP = r"(?:(?:#{1,3}|-#|>>>|>|[-*]) +)+"

# Stored words are separated by single spaces. These markers are appended to a word.
LINE_BREAK = "\n"  # The word was followed by a line break.
REMOVED_MARKER = "\t"  # The word was followed by content that cleaning removed.
