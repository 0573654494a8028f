"""Why a group does not fit, node by node: `explanation.explain`."""
