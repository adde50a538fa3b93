"""A real local control plane, for the demo, the tests and the benchmarks."""

from dashboard.sandbox.controlplane import ControlPlane
from dashboard.sandbox.errors import SandboxError
from dashboard.sandbox.programs import fetch, kubernetes_programs

__all__ = ["ControlPlane", "SandboxError", "fetch", "kubernetes_programs"]
