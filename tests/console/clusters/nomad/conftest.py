import pytest

from tests.support.lab import Lab, find_nomad
from tests.support.proxy import Proxy
from tests.support.site import Site

ACL_WITH_SHORT_LIVED_TOKENS = """
acl {
  enabled                  = true
  token_min_expiration_ttl = "1s"
}
"""


@pytest.fixture(scope="package")
def vault(tmp_path_factory):
    """A server takes jobs with Vault blocks only if it has a Vault. This one is never there."""
    socket = tmp_path_factory.mktemp("vault") / "none.sock"
    return f'vault {{\n enabled = true\n token = "none"\n address = "unix://{socket}"\n}}\n'


@pytest.fixture(scope="package")
def acl_lab(vault):
    with Lab(config=ACL_WITH_SHORT_LIVED_TOKENS + vault) as lab:
        lab.token = lab.http.headers["X-Nomad-Token"] = lab.api("POST", "/v1/acl/bootstrap")[
            "SecretID"
        ]
        lab.api("POST", "/v1/namespace/other", {"Name": "other"})
        yield lab


@pytest.fixture(scope="module", params=["current", "1.9.7", "1.7.7", "1.3.14"])
def each_lab(request, acl_lab, vault):
    if request.param == "current":
        yield acl_lab
    else:
        with Lab(acl=True, config=vault, nomad=find_nomad(request.param)) as lab:
            lab.api("POST", "/v1/namespace/other", {"Name": "other"})
            yield lab


@pytest.fixture
def site(acl_lab):
    site = Site(acl_lab)
    yield site
    site.close()


@pytest.fixture
def each_site(each_lab):
    site = Site(each_lab)
    yield site
    site.close()


@pytest.fixture
def proxy(acl_lab):
    with Proxy(acl_lab.address) as proxy:
        yield proxy
