import pytest

from clinstudy.access.members import add_member
from tests.clinstudy import factories as make


@pytest.fixture
def admin(db, client):
    """Signed in to `client`, and allowed to create studies."""
    user = make.user()
    user.is_staff = True
    user.save()
    client.force_login(user)
    return user


@pytest.fixture
def as_researcher(client):
    def sign_in(study):
        user = make.user("researcher")
        add_member(study, user, "researcher", make.ACTOR)
        client.force_login(user)

    return sign_in
