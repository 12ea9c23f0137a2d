"""A study in a given state, with the people and the things that its addresses name."""

import re
from copy import deepcopy

from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from django.db import connection, transaction
from django.test import Client
from django.test.client import BOUNDARY, encode_multipart

from analysis.spec.toml_file import write_spec
from clinstudy.access import invitations, members, tokens
from clinstudy.core import files
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import set_rating_closed, unseal
from clinstudy.models import CenterSet, Job
from clinstudy.probes import chats, drafts
from clinstudy.raters.roster import new_link
from clinstudy.rating.judgment_log import Change, record
from clinstudy.results.downloads import start_export
from clinstudy.workbooks.handouts import export_workbook
from clinstudy.workbooks.uploads import receive
from tests.clinstudy import factories
from tests.clinstudy.access import people
from tests.clinstudy.probes.samples import validated_draft

CONDITIONS = ("zebra-condition", "walrus-condition", "ibex-condition")
SCORE = "7654.3"  # every score begins so
WRITE = re.compile(r'(?:INSERT INTO|UPDATE|DELETE FROM) "clinstudy_(?!cacheentry|rendering|apitoken" SET)')


def token_in(link):
    return link.split("/")[-2]


class World:
    def __init__(self, state):
        admin, researcher, outsider = (self._account(name) for name in ("admin", "researcher", "outsider"))
        rows = factories.response_rows(conditions=CONDITIONS)
        rows = [row | {"score": float(f"{SCORE}{n + 1}")} for n, row in enumerate(rows)]
        self.study = study = factories.draft(rows=rows, owner=admin)
        members.add_member(study, researcher, "researcher", "member 1")
        rater, foreign = factories.rater(study), factories.rater(factories.sealed("other", owner=outsider))
        link = token_in(new_link(rater, "member 1"))
        self.clients = {
            "admin": self._client(admin),
            "researcher": self._client(researcher),
            "other admin": self._client(outsider),
            "rater": self._client(cookie=link, bearer=link),
            "other rater": self._client(cookie=token_in(new_link(foreign, "member 1"))),
            "stranger": self._client(),
        }
        probe, chat = validated_draft("doubt", owner=admin), chats.start(admin, "owner/model")
        turn = chats.send(chat, "Is it serious?")
        chats.stop(chat)
        self.files = {
            "pairs.csv": drafts.pairs_table(probe),
            "spec.toml": write_spec(study.spec),
            "responses.jsonl": factories.jsonl(rows).read(),
            "cases.csv": "case,prompt\nhip,My hip has clicked since I fell on the stairs last week.\n",
            "workbook.xlsx": "There is none before the seal.",
        }
        invited = invitations.invite("guest@example.org", "member 1", study, "admin")
        invitations.invite("staff@example.org", "staff")
        result = {"report": files.put("lab", b"A report")}
        job = Job.objects.create(kind="lab", owner=admin, params={"experiment": "all"}, result=result, state="done")
        # A placeholder takes the value of the first entry whose text ends the address up to and including it.
        self.values = {
            "<slug>": study.slug,
            "join/<token>": token_in(invited.link),
            "r/<token>": link,
            "<uidb36>": "1",
            "-<key>": "old",
            "tokens/<number>": admin.api_tokens.get().pk,
            "account/invitations/<number>": invitations.live().get(study=None).pk,
            "invitations/<number>": study.invitations.get().pk,
            "members/<number>": 2,
            "raters/<number>": 1,
            "cases/<number>": study.cases.earliest("id").pk,
            "centers/<number>": CenterSet.objects.create(name="centers", model="owner/model").pk,
            "jobs/<number>": job.pk,
            "jobs/<number>/<name>": "report",
            "probes/<number>": probe.pk,
            "monitor/<number>": chat.pk,
            "<turn>": turn.pk,
            "design/<name>": "about",
            "files/<name>": "judgments.csv",
            "figures/<key>": "preferences",
            "<rest>": "nothing",
            "<kind>": "seal",
            "<position>": 1,
            "<upload>": "none",
        }
        self._advance(state, rater)

    def _advance(self, state, rater):
        study = self.study
        if state == "draft":
            return
        seal(study, "member 1")
        rater.refresh_from_db()
        factories.rate_all(rater)
        record(rater, [Change(1, "comment", "", "Both are vague.")], source="browser", submitted_by=rater.actor)
        self.files["workbook.xlsx"] = workbook = export_workbook(rater, rater.actor)
        self.values["<upload>"] = receive(study, factories.upload("workbook.xlsx", workbook), rater.actor).digest
        if state == "closed":
            set_rating_closed(study, True, "member 1")
        if state == "unsealed":
            unseal(study, "member 1")
            start_export(study, "member 1")

    @staticmethod
    def _account(name):
        user = people.account(f"{name}@example.org")
        user.is_staff = name != "researcher"
        user.save()
        people.turn_on_two_factor(user)
        RecoveryCodes.activate(user)
        return user

    @staticmethod
    def _client(user=None, cookie=None, bearer=None):
        bearer = tokens.issue(user, "walk") if user else bearer
        client = Client(raise_request_exception=False, headers={"Authorization": f"Bearer {bearer}"} if bearer else {})
        if user:
            client.force_login(user)
        if cookie:
            client.cookies["rater"] = cookie
        return client

    def path(self, address):
        def value(match):
            return str(next(value for end, value in self.values.items() if address[: match.end()].endswith(end)))

        return "/" + re.sub(r"<\w+>", value, address).lstrip("/")

    def request(self, person, method, address, sends):
        """The response, with its `body` and whether it `wrote`. Whatever it did is undone."""
        client, statements = self.clients[person], []
        uploads = {k: factories.upload(v[1:], self.files[v[1:]]) for k, v in sends.items() if str(v).startswith("@")}
        options = {"data": sends}
        if uploads:
            kind = f"multipart/form-data; boundary={BOUNDARY}"
            options = {"data": encode_multipart(BOUNDARY, sends | uploads), "content_type": kind}
        elif address.startswith("api/") and method != "GET":
            options["content_type"] = "application/json"

        def note(execute, sql, *rest):
            statements.append(sql)
            return execute(sql, *rest)

        cookies = deepcopy(client.cookies)
        with transaction.atomic(), connection.execute_wrapper(note):
            response = getattr(client, method.lower())(self.path(address), **options)
            response.body = response.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        client.cookies = cookies
        response.wrote = any(map(WRITE.match, statements))
        return response
