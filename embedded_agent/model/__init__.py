"""Value types. Import each from its own module, so that a command loads only what it uses."""
