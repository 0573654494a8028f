"""What the app offers every screen: threads, dialogs, keys, the terminal."""
