"""The pages, as people with ordinary rights use them: the suites `live`, `lists` and `weight`."""
