"""What is typed after `/`: every word must be found, where `a|b` is either and `!a` is not."""


def passes(text: str, wanted: str) -> bool:
    text = text.casefold()
    for word in wanted.casefold().split():
        choices = [each for each in word.removeprefix("!").split("|") if each]
        if choices and any(each in text for each in choices) == word.startswith("!"):
            return False
    return True
