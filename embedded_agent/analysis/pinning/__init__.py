"""Badly pinned tasks across the fleet, and what would mend each.

`audit` finds them, `remedies` proposes drafts, and `proving` has the planner judge each draft.
`landings` and `sites` say whether the outcome holds wherever Nomad might place.
"""
