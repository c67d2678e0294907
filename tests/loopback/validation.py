"""Validation of Discord's limits on commands, autocomplete choices and messages."""

import re

from .protocol import require_condition

INVALID_FORM_BODY = 50035


def _check_length(value, min_length, max_length, field_name):
    length = len(value or "")
    detail = f"{field_name}: length must be from {min_length} to {max_length}, got {length}"
    require_condition(min_length <= length <= max_length, INVALID_FORM_BODY, detail)


def _check_unique(names, field_name):
    require_condition(
        len(set(names)) == len(names), INVALID_FORM_BODY, f"{field_name}: names must be unique"
    )


def check_commands(commands):
    _check_length(commands, 0, 100, "commands")
    _check_unique([(command.get("type", 1), command["name"]) for command in commands], "commands")
    for command in commands:
        if command.get("type", 1) == 1:
            require_condition(
                _check_node(command) <= 8000, INVALID_FORM_BODY, f"{command['name']}: too large"
            )


def _check_node(node):
    """Validate a command or option, and return its character count for the size limit."""
    name, options, choices = node["name"], node.get("options", []), node.get("choices", [])
    is_valid_name = re.fullmatch(r"[-\w']{1,32}", name) and name == name.lower()
    require_condition(is_valid_name, INVALID_FORM_BODY, f"{name}: not a valid name")
    _check_length(node.get("description"), 1, 100, f"{name}.description")
    _check_length(options, 0, 25, f"{name}.options")
    _check_unique([option["name"] for option in options], f"{name}.options")
    required = [bool(option.get("required")) for option in options]
    require_condition(
        required == sorted(required, reverse=True),
        INVALID_FORM_BODY,
        f"{name}: required options first",
    )
    require_condition(
        not (choices and node.get("autocomplete")),
        INVALID_FORM_BODY,
        f"{name}: choices or autocomplete",
    )
    check_choices(choices)
    choices_length = sum(len(choice["name"]) + len(str(choice["value"])) for choice in choices)
    return len(name) + len(node["description"]) + choices_length + sum(map(_check_node, options))


def check_choices(choices):
    _check_length(choices, 0, 25, "choices")
    for choice in choices:
        _check_length(choice["name"], 1, 100, "choice name")
        _check_length(str(choice["value"]), 0, 100, "choice value")


def check_message(message):
    _check_length(message.content, 0, 2000, "content")
    embeds, rows = message.fields.get("embeds") or [], message.fields.get("components") or []
    require_condition(message.content.strip() or embeds or rows or message.files, 50006)
    _check_length(embeds, 0, 10, "embeds")
    _check_length(message.text[len(message.content) :].replace("\n", ""), 0, 6000, "text of embeds")
    for embed in embeds:
        _check_length(embed.get("title"), 0, 256, "embed title")
        _check_length(embed.get("description"), 0, 4096, "embed description")
        _check_length(embed.get("fields"), 0, 25, "embed fields")
        for item in embed.get("fields", ()):
            _check_length(item["name"], 0, 256, "field name")
            _check_length(item["value"], 0, 1024, "field value")
    ids = [part["custom_id"] for row in rows for part in row["components"] if "custom_id" in part]
    _check_unique(ids, "custom_id")
    for custom_id in ids:
        _check_length(custom_id, 1, 100, "custom_id")
