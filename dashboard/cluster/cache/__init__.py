"""Lists and watches, and the stores that they keep equal to the cluster.

A store keeps each object as JSON compressed with zstd, beside the little that lists need. A list is read in
pages of about 2 MB. The API server limits only their number of objects, so each is sized by the one before.
"""
