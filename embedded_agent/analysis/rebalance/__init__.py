"""The fewest moves that reach a goal: `proposal.propose`. docs/rebalancing.md has the method."""
