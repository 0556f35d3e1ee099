"""The field page: a web server of its own, which reaches the loop through its socket."""
