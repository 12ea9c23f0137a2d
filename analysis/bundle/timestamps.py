"""Checking RFC 3161 timestamps. Each stamps a receipt's fingerprint, and comes with its authority's root."""

from datetime import datetime
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from rfc3161_client import TimeStampResponse, VerificationError, VerifierBuilder, decode_timestamp_response

from analysis.errors import InputError


class Stamp(NamedTuple):
    time: datetime
    authority: str
    root: str
    root_sha256: str
    root_pem: bytes


def read_certificates(content: bytes) -> list[x509.Certificate]:
    """Authorities publish them as PEM or as DER."""
    try:
        if b"-----BEGIN" in content:
            return x509.load_pem_x509_certificates(content)
        return [x509.load_der_x509_certificate(content)]
    except ValueError as error:
        raise InputError("The authority's certificate is not a PEM or DER certificate.") from error


def check_timestamp(reply: bytes, fingerprint: str, roots: bytes = b"", nonce: int | None = None) -> Stamp:
    """Without `roots`, the reply's own root is taken on trust, and the caller must say so."""
    try:
        response = decode_timestamp_response(reply)
        if response.status != 0:
            raise InputError("The authority declined to give a timestamp.")
        carried = [x509.load_der_x509_certificate(each) for each in sorted(response.signed_data.certificates)]
        stamped = response.tst_info.message_imprint.message.hex()
    except (ValueError, x509.InvalidVersion) as error:
        raise InputError("This is not an RFC 3161 timestamp.") from error
    if stamped != fingerprint:
        raise InputError("The timestamp is of another fingerprint.")
    given = read_certificates(roots) if roots else []
    cause = "it does not come with its root certificate, so give that too, from the authority's website"
    for root in (each for each in given or carried if each.subject == each.issuer):
        try:
            links = [each for each in given if each.subject != each.issuer]
            verifier = VerifierBuilder(roots=[root], intermediates=links, nonce=nonce).build()
            verifier.verify(response, bytes.fromhex(fingerprint))
        except (VerificationError, ValueError):
            cause = "it was not signed under that root certificate for this request"
        else:
            pem = b"".join(each.public_bytes(Encoding.PEM) for each in (root, *links))
            root_name = root.subject.rfc4514_string()
            root_hash = root.fingerprint(SHA256()).hex()
            return Stamp(response.tst_info.gen_time, _signer(response, carried), root_name, root_hash, pem)
    raise InputError(f"The timestamp cannot be checked: {cause}.")


def _signer(response: TimeStampResponse, carried: list[x509.Certificate]) -> str:
    (signer,) = response.signed_data.signer_infos
    own = (each for each in carried if (each.issuer, each.serial_number) == (signer.issuer, signer.serial_number))
    return next(own).subject.rfc4514_string()
