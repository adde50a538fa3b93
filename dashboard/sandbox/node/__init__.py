"""A simulated node: it reports what a kubelet would, and runs no container."""

NAME = "simulated-node"
LABEL = "sandbox.k8s.test.io/simulated"
ADDRESS = "127.0.0.1"
REGISTERED = "node-registered"
"""The file that the node makes in the control plane's folder once Pods can be scheduled."""
