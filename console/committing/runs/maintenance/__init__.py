"""A rolling maintenance: `proposal.propose` previews one, and `patching.Patching` is its work."""
