"""What a simulated run means: the outcome, how sure it is, and what to warn of."""
