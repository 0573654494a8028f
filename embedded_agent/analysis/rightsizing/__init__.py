"""What each task should ask for, from what it has used."""
