"""Badly pinned tasks across the fleet, and what would mend each.

`audit` finds them, `remedies` proposes drafts, and `proving` has the planner judge each draft.
`landings` says whether the outcome holds on every node that Nomad might pick.
"""
