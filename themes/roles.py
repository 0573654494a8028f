"""Every colour has a role. Widgets name roles, and a theme says what colour each is.

In a style sheet a role is a variable, `$gain`; in the Line API it is `palette.style("gain")`.
"""

OWNERS = 8  # owner-0 to owner-7 tell neighbouring allocations apart
HEAT_STEPS = 5  # heat-0 is idle or empty, heat-4 is busy or full

# Textual's own, from which it derives the colours of its widgets.
TEXTUAL_ROLES = (
    "background", "surface", "panel", "foreground",
    "primary", "secondary", "accent", "success", "warning", "error",
)  # fmt: skip

# Every theme sets these too, or takes them from the one that it extends.
OWN_ROLES = (
    "muted",  # labels and second thoughts
    "faint",  # rules, unfocused borders and the empty part of a bar
    "selection",  # behind the cursor's row
    "ink",  # text on a background of any strong colour
    *(f"owner-{number}" for number in range(OWNERS)),
    *(f"heat-{step}" for step in range(HEAT_STEPS)),
)

# Each of these has the colour of another, unless the theme gives it one.
FOLLOWING_ROLES = {
    "core-free": "muted",
    "core-reserved": "warning",
    "core-disabled": "muted",
    "core-sibling": "muted",
    "core-performance": "primary",
    "core-efficiency": "secondary",
    "gain": "success",
    "loss": "error",
    "edited": "accent",
    "place": "success",
    "update": "secondary",
    "replace": "warning",
    "migrate": "primary",
    "stop": "muted",
    "evict": "error",
    "fits": "success",
    "may-not-fit": "warning",
    "does-not-fit": "error",
}

ROLES = (*TEXTUAL_ROLES, *OWN_ROLES, *FOLLOWING_ROLES)
