"""From a draft to a changed cluster: the review, the confirmation, and what then happens."""
