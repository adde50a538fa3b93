def assert_no_traceback(*logs):
    """Fails with the first traceback and the lines around it. pytest would shorten a whole log to nothing."""
    __tracebackhide__ = True
    for log in logs:
        before, word, after = log.partition("Traceback")
        if word:
            raise AssertionError(f"A log has a traceback:\n{before[-1500:]}{word}{after[:6000]}")
