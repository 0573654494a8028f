"""Hashes, UUIDs and RSA."""

import hashlib
import uuid
from functools import partial

from embedded_agent.hcl.budget import Excess, Spend
from embedded_agent.hcl.functions.encoding import from_base64, from_utf8
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.values import to_integer, to_string

MAX_BCRYPT_COST = 12  # each one more doubles the time
_NAMESPACES = {
    "dns": uuid.NAMESPACE_DNS,
    "url": uuid.NAMESPACE_URL,
    "oid": uuid.NAMESPACE_OID,
    "x500": uuid.NAMESPACE_X500,
}


def _digest(algorithm: str, text: str) -> str:
    return hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest()


for _algorithm in ("md5", "sha1", "sha256", "sha512"):
    function(_algorithm, to_string)(partial(_digest, _algorithm))

function("uuidv4")(lambda: str(uuid.uuid4()))


@function("uuidv5", to_string, to_string)
def _uuidv5(namespace: str, name: str) -> str:
    try:
        return str(uuid.uuid5(_NAMESPACES.get(namespace) or uuid.UUID(namespace), name))
    except ValueError:
        raise ValueError("the namespace must be dns, url, oid, x500 or a UUID") from None


@function("bcrypt", to_string, rest=to_integer, given="spend")
def _bcrypt(spend: Spend, password: str, *costs: int) -> str:
    import bcrypt  # a compiled library, which few jobs need

    if len(costs) > 1:
        raise ValueError("expected a string and at most a cost")
    cost = costs[0] if costs and costs[0] >= 4 else 10
    if cost > MAX_BCRYPT_COST:
        raise Excess(f"the cost is past the limit of {MAX_BCRYPT_COST}")
    spend(50 << cost)
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(cost, b"2a")).decode()


@function("rsadecrypt", to_string, to_string, cost=10_000)
def _rsadecrypt(ciphertext: str, pem: str) -> str:
    # cryptography is a large library, which few jobs need.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import padding, rsa

    try:
        key = serialization.load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise ValueError("expected an RSA private key in PEM form, with no password")
    return from_utf8(key.decrypt(from_base64(ciphertext), padding.PKCS1v15()))
