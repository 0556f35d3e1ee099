"""Looks after several robots from one computer, over SSH."""
