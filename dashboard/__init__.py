"""The Django project, and everything that is true of any Kubernetes kind."""

__version__ = "0.1.0"
