import pytest

from meshcore.model.handles import parse_handle
from meshcore.rules.content import mentions

from ..support import refused


@pytest.mark.parametrize(
    ("spelling", "handle"),
    [
        ("a", "a"),
        ("0/_-", "0/_-"),
        ("@Acme/Reviewer", "acme/reviewer"),
        (" \t@ACME\r\n", "acme"),
        ("\u00a0acme/reviewer\u3000", "acme/reviewer"),
        ("a" * 64 + "/" + "b" * 64, "a" * 64 + "/" + "b" * 64),
    ],
)
def test_a_handle_is_understood_however_it_is_typed(spelling, handle):
    assert parse_handle(spelling) == handle


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "",
            " ",
            "@",
            "@@acme",
            "acme/",
            "/reviewer",
            "a/b/c",
            "acme//reviewer",
            "acme/re viewer",
            "acme.com",
        ),
        *("me@acme", "#acme/news", "a" * 65, "acme/" + "b" * 65, "acme\0", "acme\n/reviewer", "../acme"),
        *(
            "caf\u00e9",
            "\u0430cme",
            "\u212aate",
            "\uff41cme",
            "acme\u200b",
            "\u0661",
            None,
            7,
            b"acme",
            ["acme"],
        ),
    ],
    ids=ascii,
)
def test_anything_else_is_refused_by_the_fields_name(spelling):
    with refused("invalid_request", "`to`"):
        parse_handle(spelling, "to")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("@acme/reviewer please", "acme/reviewer"),
        ("@b, @a, @B and @a", "b a"),
        ("Ask @sage. Or @acme/desk! Or (@x), [@y]; '@z'?", "sage acme/desk x y z"),
        ("@sage's turn: @acme/desk:", "sage acme/desk"),
        ("**@bold** `@code` <@angled>", "bold code angled"),
        ("one\n@two\t@three", "two three"),
        ("@acme/ and more", "acme"),
        ("@a,@b", "a b"),
        ("bob@example.com, first.last+tag@example.org, o-@x.org", ""),
        ("jos\u00e9@example.com \u7528\u6237@example.com", ""),
        ("https://example.com/@user", ""),
        ("@user@example.social", ""),
        ("a lone @ sign, @@, @!", ""),
        ("@" + "a" * 65, ""),
        ("@caf\u00e9", ""),
        ("\u8bf7@sage\u770b\u4e00\u4e0b", "sage"),
    ],
    ids=ascii,
)
def test_mentions(text, found):
    assert list(mentions(text)) == found.split()
