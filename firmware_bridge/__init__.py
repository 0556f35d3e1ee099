"""The serial protocol, the host's end of the link, a simulated controller and the C firmware."""
