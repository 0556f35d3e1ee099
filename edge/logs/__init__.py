"""MCAP logs: writing, keeping, pulling, reading and replaying. See docs/logs.md."""
