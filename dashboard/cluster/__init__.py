"""Kubernetes I/O: the client, informers, the work queue, leader election and Events. No Django."""
