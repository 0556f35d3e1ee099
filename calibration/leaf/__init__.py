"""Training leaf models: LDTSA, and the methods that its paper compares it with."""
