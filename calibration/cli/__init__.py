"""The subcommands that need training libraries or labels."""
