from importlib.util import find_spec

collect_ignore_glob = [] if find_spec("ultralytics") else ["test_*.py"]  # `make test-peers` installs it
