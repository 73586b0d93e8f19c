"""One folder of a bucket, with whole files moved in and out of it."""

from pathlib import Path

from google.cloud import storage

from dayload.gcp.storage import BOUNDED, Bucket, Stored, stored_of
from dayload.gcp.streams import transferring

# A whole file is one call, and a chunk of it may be hundreds of megabytes.
_PATIENT = {"retry": BOUNDED["retry"].with_timeout(1800), "timeout": 600}


class Folder:
    """Names here are those of the folder's own objects. Its subfolders are not part of it."""

    def __init__(self, bucket: storage.Bucket, path: str) -> None:
        self._raw = bucket
        self.bucket = Bucket(bucket.client, str(bucket.name))
        self.prefix = f"{path.strip('/')}/" if path.strip("/") else ""

    def child(self, name: str) -> "Folder":
        return Folder(self._raw, self.prefix + name)

    def uri(self, name: str) -> str:
        return self.bucket.uri(self.prefix + name)

    def blobs(self, start: str) -> dict[str, storage.Blob]:
        """The objects whose names begin with `start`, in order."""
        with transferring(f"Listing {self.uri(start)}"):
            found = self._raw.list_blobs(prefix=self.prefix + start, delimiter="/", **BOUNDED)
            return {blob.name.removeprefix(self.prefix): blob for blob in found}

    def files(self, start: str = "") -> dict[str, Stored]:
        return {name: stored_of(blob._properties) for name, blob in self.blobs(start).items()}

    def upload(self, path: Path, name: str, chunk_size: int) -> Stored:
        """An object of that name is replaced only once the upload is complete."""
        blob = self._raw.blob(self.prefix + name, chunk_size=chunk_size)
        with transferring(f"Writing {self.uri(name)}"):
            blob.upload_from_filename(str(path), "application/octet-stream", **_PATIENT)
        return stored_of(blob._properties)

    def download(self, stored: Stored, path: Path) -> None:
        """The file is compressed if its name says so, whatever the object's encoding."""
        blob = self._raw.blob(stored.name, generation=stored.generation)
        as_stored = not stored.gzipped or stored.name.endswith(".gz")
        with transferring(f"Reading {self.bucket.uri(stored.name)}"):
            blob.download_to_filename(str(path), raw_download=as_stored, **_PATIENT)

    def take(self, stored: Stored, name: str) -> Stored:
        """Copy an object of the same bucket here, over any of that name."""
        return self.bucket.copy(stored, self.bucket, self.prefix + name, replacing=None)
