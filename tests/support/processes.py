import psutil


def living(processes):
    """Those of these psutil processes that still run. A zombie only waits for its parent."""

    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]
