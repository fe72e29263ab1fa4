"""Each parser's laws, on seeded input and on the edge cases that need coverage to find."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import laws


@pytest.mark.parametrize("law", laws.LAWS)
@settings(max_examples=300)
@given(st.data())
def test_the_law_holds(law, data):
    start, words = laws.LAWS[law]
    pieces = st.lists((st.sampled_from(words) | st.text(max_size=3)).map(str.encode) | st.binary(max_size=3))
    law(data.draw(st.sampled_from([start.encode(), b""])) + b"".join(data.draw(pieces)))


@pytest.mark.parametrize(
    ("law", "data"),
    [
        (laws.header_edit, b"---\nexpires: "),
        (laws.header_edit, b"---\na:\r"),
        (laws.header_edit, b"---\na: b\n# c\n-d"),
        (laws.header_edit, b"---\ntags: a\n---\nMixed\r\nline ends"),
        (laws.ref, b"#heading"),
        (laws.ref, b"..#heading"),
        (laws.json_splice, "{// no-break space\u00a0\n}".encode()),
    ],
)
def test_the_law_holds_at_an_edge(law, data):
    law(data)
