"""What a server adds to a job before it stores it."""
