"""The main screen: edit a draft and watch its plan."""
