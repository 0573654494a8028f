"""What any server refuses: all that scheduling depends on, and the common other mistakes."""
