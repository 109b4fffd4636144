import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.text.splitter import cut
from afterword.text.terms import identifier_terms, query_terms, terms_of


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("call parseHTTPHeader()", "parsehttpheader"),
        ("call parseHTTPHeader()", "parse http headers"),
        ("in /home/me/shop/src/auth/service.ts:12", "src/auth/service.ts"),
        (r"in C:\shop\src\auth\service.ts", "auth/service.ts"),
        ("got ERR_CONN_RESET.", "err_conn_reset"),
        ("got ERR_CONN_RESET.", "conn reset"),
        ("raise errors.ERR_CONN_RESET", "ERR_CONN_RESET"),
        ("self.client.fetch_all(x)", "client.fetch_all"),
        ("Đổi cổng ở café", "doi cong cafe"),
        ("我们把缓存换成了Redis", "缓存 redis"),
        ("キャッシュを変更した", "キャッシュ"),
        ("it takes 250ms", "250 ms"),
        ("the team's migrations", "What is the team migrating?"),
    ],
)
def test_every_term_of_the_query_is_in_the_text(text, query):
    assert set(query_terms(query)) <= set(terms_of(text))


def test_an_identifier_is_more_than_its_parts():
    [whole], share = identifier_terms("why is ERR_CONN_RESET there?")
    assert share == 1
    assert whole not in terms_of("err: the conn was reset by ERR_CONN_REFUSED")
    assert identifier_terms("a well-known plan, e.g. this") == ([], 0)


def test_a_query_of_function_words_keeps_them():
    assert query_terms("The Who") == ["the", "who"]


@given(st.lists(st.sampled_from(["word ", "x" * 90, ". ", "\n", "\n\n", "缓存"]), max_size=400))
def test_cutting_loses_nothing_and_bounds_each_passage(pieces):
    text = "".join(pieces)
    passages = cut(text)
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(passage) <= 750 for passage in passages)
