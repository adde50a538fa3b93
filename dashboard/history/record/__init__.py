"""Stores what the watches see.

A revision is a whole snapshot, unique on cluster, uid and resourceVersion, so it can be read alone, and diffs
are computed on reading. It is JSON compressed with zlib; a Pod's uses the preset dictionary
resources/pod.vocabulary. Steps of owned objects gather for up to a second and are stored together.

Every web replica records all that it sees. So replicas fill each other's gaps, and a restart adds no rows for
unchanged objects. Only a DELETED event or a complete list proves a deletion.
"""
