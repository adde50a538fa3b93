#!/usr/bin/env python
"""The command line in a checkout. Installed, the same commands run as `greetings-dashboard`."""

from dashboard.cli import main

if __name__ == "__main__":
    main()
