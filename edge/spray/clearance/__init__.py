"""Keeps the liquid away from people, animals and whatever else has the role `avoid`."""
