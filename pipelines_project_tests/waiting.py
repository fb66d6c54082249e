import time


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        left = deadline - time.monotonic()
        assert left > 0, "gave up waiting"
        time.sleep(min(0.02 + (seconds - left) / 50, 0.2))
    return value
