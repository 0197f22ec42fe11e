"""How a PostgreSQL gallery is named. Only the last test connects, and only to the test server."""

import os

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import iriskit
from iriskit.gallery.location import locate_database


@pytest.fixture
def locate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(variable)
    yield lambda given: locate_database(given, create=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("given", "password"),
    [
        ("postgresql://me:top@secret@host/db", "top@secret"),
        ("postgres://me:top%40secret@host/db?sslmode=require", "top@secret"),
        ("postgresql+psycopg://me:top/se?cr#et%@host/db", "top/se?cr#et%"),
        ("postgresql://me@host/db?password=top@secret&sslpassword=secret", "top@secret"),
        ("host=host user=me dbname=db password='top ://secret'", "top ://secret"),
        ("sslmode=require password = secret host=host user=me dbname=db", "secret"),
    ],
)
def test_a_password_is_read_whole_and_never_shown(locate, given, password):
    found = locate(given)
    assert (found.name, found.settings["password"]) == ("postgresql://me:***@host/db", password)
    assert "secret" not in repr(found)


@pytest.mark.parametrize(
    "given",
    [
        "postgresql://me:top@secret/x@host/db",
        "postgresql://me:secret/db",
        "postgresql://me:top?secret=x@host/db",
        "postgresql:/me:secret@host/db",
        "postgresql:///db?host=a&host=b&password=secret",
        "host=host password=top secret",
        "mysql://me:secret@host/db",
    ],
)
def test_what_is_unclear_is_refused_unquoted(locate, given):
    with pytest.raises(iriskit.GalleryError, match="a gallery is") as refusal:
        locate(given)
    assert "secret" not in str(refusal.value)


def test_hosts_and_sockets_are_read_as_libpq_does(locate):
    assert locate("postgresql://a:1,[::1]:2/db").settings == {"host": "a,::1", "port": "1,2", "dbname": "db"}
    assert locate("postgresql://%2Frun%2Fpg/db").settings == {"host": "/run/pg", "dbname": "db"}


def test_the_name_that_a_token_is_filed_under_tells_galleries_apart(locate, monkeypatch):
    queries = ("", "host=a", "host=/run/a", "port=1", "dbname=other", "service=a", "options=-csearch_path=a")
    names = [locate(f"postgresql:///db?{query}").name for query in queries]
    assert len(set(names)) == len(queries)
    for plain in ("postgresql:///db", "postgresql://me@host:5433/db", "postgresql://me:***@[::1]/db"):
        assert locate(f"{plain}?sslmode=verify-full&connect_timeout=3").name == plain
    monkeypatch.setenv("PGHOST", "a")
    assert locate("postgresql:///db").name == names[1]


@pytest.mark.parametrize("location", ["postgresql"], indirect=True)
def test_keywords_and_a_list_of_hosts_reach_the_server(location, tmp_path):
    iriskit.Gallery(location).close()
    settings = conninfo_to_dict(location)
    host = settings.get("host", os.environ.get("PGHOST", ""))
    with iriskit.Gallery(make_conninfo(location, host=f"{tmp_path},{host}"), create=False) as gallery:
        assert len(gallery) == 0
