"""What keeps a draft: undo, planning, its files, and its recovery."""
