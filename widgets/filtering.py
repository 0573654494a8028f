"""What is typed after `/`: every word must be found, where `a|b` is either and `!a` is not.

A word is not looked for inside random IDs, where "db" would be found in one of every ten.
"""

import re

SHORTEST_ID = 4  # fewer characters than this are the start of some IDs by chance
# A UUID, or the end of a dispatched job's name, as in "report/dispatch-1700000000-3f2a9b1c".
_RANDOM_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}|(?<=-\d{10}-.{8}))"
)


def without_ids(text: str) -> str:
    return _RANDOM_ID.sub("\n", text)


def could_be_in_an_id(word: str) -> bool:
    return not word.strip("0123456789abcdef-")


def starts_an_id(word: str, text: str) -> bool:
    if len(word) < SHORTEST_ID or word not in text:
        return False
    return any(each.startswith(word) for each in _RANDOM_ID.findall(text))


def _holds(text: str, word: str) -> bool:
    if word in text and could_be_in_an_id(word):
        return word in without_ids(text) or starts_an_id(word, text)
    return word in text


def passes(text: str, wanted: str) -> bool:
    text = text.casefold()
    for word in wanted.casefold().split():
        choices = [each for each in word.removeprefix("!").split("|") if each]
        is_wanted = not word.startswith("!")
        if choices and any(_holds(text, each) for each in choices) != is_wanted:
            return False
    return True
