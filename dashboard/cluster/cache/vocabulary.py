"""A dictionary for compressing Pods, which are many and spend most of their bytes on the same field names.

History's rows cannot be read without these very bytes, so the file never changes.
"""

from importlib.resources import files

POD_VOCABULARY = files("dashboard.cluster.cache").joinpath("pod.vocabulary").read_bytes()
