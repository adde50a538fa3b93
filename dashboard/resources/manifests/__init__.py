"""Reading and writing YAML and JSON, with the meaning that kubectl gives them."""

from dashboard.resources.manifests.building import MAX_BYTES
from dashboard.resources.manifests.document import Document, ManifestError
from dashboard.resources.manifests.reading import decode, documents, read
from dashboard.resources.manifests.writing import dump

__all__ = ["MAX_BYTES", "Document", "ManifestError", "decode", "documents", "dump", "read"]
