import pytest

from analysis.errors import InputError
from clinstudy.lifecycle.unseal import unseal
from clinstudy.results.closing_record import closing_receipt
from clinstudy.results.timestamps import add_timestamp, timestamps
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results.forging import reindexed, unpack
from tests.clinstudy.results.studies import bundle_of, verdict_on
from tests.timestamp_authority import Authority, serving

pytestmark = pytest.mark.django_db


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


def test_both_receipts_are_stamped_and_checked(authority, tmp_path):
    study, root = factories.sealed(), authority.root.read_bytes()
    with serving(authority.reply) as url:
        assert add_timestamp(study, "seal", url, ACTOR, root)["authority"] == "CN=Test-authority"
        with pytest.raises(InputError, match="still sealed"):
            add_timestamp(study, "closing", url, ACTOR, root)
        factories.rate_all(factories.rater(study))
        unseal(study, ACTOR)
        add_timestamp(study, "closing", url, ACTOR, authority.openssl("x509 -in root.pem -outform DER"))
    bundle = bundle_of(study)
    trusting, pinned = verdict_on(bundle), verdict_on(bundle, authority=root)
    assert trusting.problems == pinned.problems == []
    assert [note.split(" at ")[0] for note in pinned.notes if "stamped" in note] == [
        f"CN=Test-authority stamped the {kind} fingerprint" for kind in ("seal", "closing")
    ]
    assert [each[:25] for each in trusting.unproven if each not in pinned.unproven] == ["That the root certificate"] * 2
    assert len(verdict_on(bundle, authority=Authority(tmp_path).root.read_bytes()).problems) == 2

    members = unpack(bundle)
    (authority.folder / "reply").write_bytes(members["timestamps/closing-1.tsr"])
    checked = authority.openssl(
        f"ts -verify -in reply -CAfile root.pem -digest {closing_receipt(study)['fingerprint']}"
    )
    assert b"Verification: OK" in checked
    swapped = members | {"timestamps/seal-1.tsr": members["timestamps/closing-1.tsr"]}
    assert verdict_on(reindexed(swapped)).problems == [
        "timestamps/seal-1.tsr is not the file that was recorded.",
        "timestamps/seal-1.tsr: The timestamp is of another fingerprint.",
    ]


def test_a_reply_that_cannot_be_checked_is_not_kept(authority):
    study, root = factories.sealed(), authority.root.read_bytes()
    replayed = authority.reply(authority.openssl(f"ts -query -sha256 -cert -digest {study.fingerprint}"))
    with serving(authority.reply) as honest:
        attempts = [
            (serving(authority.reply), b"", "give that too"),
            (serving(authority.reply), b"a web page", "not a PEM or DER certificate"),
            (serving(lambda _: b"<h1>Intranet</h1>"), root, "not an RFC 3161 timestamp"),
            (serving(lambda _: authority.reply(b"junk")), root, "declined"),
            (serving(lambda _: replayed), root, "for this request"),
            (serving(lambda query: authority.reply(query)[:-4] + b"oops"), root, "not signed"),
            (serving(lambda _: b"", 302, [("Location", honest)]), root, "No timestamp came"),
        ]
        for server, certificate, cause in attempts:
            with server as url, pytest.raises(InputError, match=cause):
                add_timestamp(study, "seal", url, ACTOR, certificate)
    with pytest.raises(InputError, match="full address"):
        add_timestamp(study, "seal", authority.root.as_uri(), ACTOR, root)
    assert (timestamps(study), study.records.count()) == ([], 1)


def test_the_form_keeps_the_address_and_is_for_admins(authority, client):
    study = factories.sealed(owner=factories.user())
    client.force_login(study.members.get().user)
    with serving(authority.reply) as url:
        refused = client.post("/studies/knee/receipts/", {"receipt": "seal", "address": url})
        assert (refused.status_code, url in refused.text, "give that too" in refused.text) == (400, True, True)
        form = {"receipt": "seal", "address": url, "root": factories.upload("root.pem", authority.root.read_bytes())}
        page = client.post("/studies/knee/receipts/", form, follow=True).text
        assert ("by CN=Test-authority" in page, study.secret in page) == (True, False)
        study.members.update(role="researcher")
        assert client.post("/studies/knee/receipts/", form).status_code == 403


def test_a_shared_server_asks_an_internal_authority_only_if_its_operator_allows_it(authority, settings):
    study, root, asked = factories.sealed(), authority.root.read_bytes(), []
    settings.HTTPS = True
    with serving(lambda query: asked.append(query) or authority.reply(query)) as url:
        with pytest.raises(InputError, match="internal"):
            add_timestamp(study, "seal", url, ACTOR, root)
        assert asked == []
        settings.INTERNAL_AUTHORITIES = ["127.0.0.1"]
        assert add_timestamp(study, "seal", url, ACTOR, root)["receipt"] == "seal"
