"""The text of an import: what was pasted and what was uploaded, as one text that the page shows again."""

import hashlib
import json
from dataclasses import dataclass

from django.core.files.uploadedfile import UploadedFile

from dashboard.resources import manifests
from dashboard.resources.manifests import Document, ManifestError

MAX_OBJECTS = 1000


@dataclass(slots=True)
class ImportText:
    text: str
    uploaded: str = ""
    """The fingerprint of a text that came from files alone. Until it is edited, new files replace it."""

    def add(self, files: "list[UploadedFile[bytes]]") -> None:
        """Leaves the text as it is if it raises."""
        if not files:
            return
        if sum(file.size or 0 for file in files) > manifests.MAX_BYTES:
            limit = manifests.MAX_BYTES >> 20
            raise ManifestError(f"The upload is larger than {limit} MiB, which is the limit. Split it up.")
        pasted = self.text.strip() and fingerprint(self.text.split()) != self.uploaded
        parts = [("The pasted text", self.text)] if pasted else []
        parts += [(file.name or "The file", file.read()) for file in files]
        texts = []
        for name, part in parts:
            try:
                text = manifests.decode(part)
                # JSON cannot be joined to other documents, and YAML reads some of its escapes differently.
                if len(parts) > 1 and text.lstrip().startswith("{"):
                    text = "---\n".join(manifests.dump(each.value) for each in manifests.documents(text))
            except ManifestError as error:
                raise ManifestError(f"{name}: {error}") from None
            texts.append(text)
        self.text = "---\n".join(texts)
        self.uploaded = "" if pasted else fingerprint(self.text.split())

    def read(self) -> list[Document]:
        documents = manifests.read(self.text)
        if not documents:
            raise ManifestError("There is no object in this. Paste a manifest, or choose a file.")
        if len(documents) > MAX_OBJECTS:
            raise ManifestError(
                f"This holds {len(documents):,} objects, and the limit is {MAX_OBJECTS:,}. "
                "Split it up, or use kubectl apply."
            )
        return documents


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
