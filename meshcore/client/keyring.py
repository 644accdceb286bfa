"""Proof of identity beyond the mesh's word: a signed nonce, and a key that is pinned on first use."""

import json
import os
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from ..model.refusals import Refusal


class NotVerified(Refusal):
    def __init__(self, detail: str) -> None:
        super().__init__("forbidden", detail)


class Keyring:
    """One participant's Ed25519 key and its peers' pinned keys, in a folder that the mesh never sees."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)

    def prove(self, nonce: str, challenger: str, prover: str, channel: str) -> dict[str, str]:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        key = Ed25519PrivateKey.from_private_bytes(self._keep("private.key", os.urandom(32)))
        signature = key.sign(_statement(nonce, challenger, prover, channel))
        return {"public_key": key.public_key().public_bytes_raw().hex(), "signature": signature.hex()}

    def check(self, proof: Any, nonce: str, challenger: str, prover: str, channel: str) -> str:
        """Returns the prover's public key, which is pinned if it is the first."""
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            key = bytes.fromhex(proof["public_key"])
            statement = _statement(nonce, challenger, prover, channel)
            Ed25519PublicKey.from_public_bytes(key).verify(bytes.fromhex(proof["signature"]), statement)
        except (InvalidSignature, KeyError, TypeError, ValueError):
            raise NotVerified(f"{prover} did not sign the challenge. Do not trust it.") from None
        pin = prover.replace("/", "+") + ".pin"
        if self._keep(pin, key) != key:
            raise NotVerified(
                f"The key of {prover} has changed. If its owner confirms that, delete {self.folder / pin}."
            )
        return key.hex()

    def _keep(self, name: str, content: bytes) -> bytes:
        """What the file holds, which is `content` if it is the first. A link makes that atomic."""
        path = self.folder / name
        if not path.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self.folder) as draft:
                draft.write(content)
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_bytes()


def _statement(nonce: str, challenger: str, prover: str, channel: str) -> bytes:
    return json.dumps(["meshcore verify 1", nonce, challenger, prover, channel]).encode()
