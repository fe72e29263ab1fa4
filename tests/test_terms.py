import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import wordfreq

from sidecar.index.frequencies import frequency_list
from sidecar.index.terms import LONGEST_TERM, identifiers, terms
from sidecar.index.vocabulary import HEAVIEST, Weights
from tests.home import refs

NOTE = "OPS-204 pins Python 3.11.2 because src/app/main.py breaks @acme/ui in getUserProfile and max_age."


@pytest.fixture(scope="module")
def cache(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("weights")
    Weights.load(folder)
    return folder


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Deploying", "deploys"),
        ("CAFÉ", "cafe\u0301"),
        ("café", "cafe"),
        ("Straße", "STRASSE"),
        ("ＯＰＳ－２０４", "ops-204"),
        ("Ana’s", "ana"),
        ("src\\main.py", "src/main.py"),
    ],
)
def test_spellings_of_one_word_give_the_same_terms(one: str, other: str) -> None:
    assert terms(one) == terms(other)


@pytest.mark.parametrize(
    "query",
    ["ops-204", '"3.11.2"', "main.py", "@acme/ui", "getuserprofile", "user profiles", "MAX_AGE", "age"],
)
def test_an_identifier_is_found_whole_or_by_its_parts_in_any_case(query: str) -> None:
    assert set() < set(terms(query)) <= set(terms(NOTE))


def test_identifiers_are_the_specific_terms_of_a_text() -> None:
    names = {"ops-204", "3.11.2", "src/app/main.py", "main.py", "acme/ui", "getuserprofil", "max_age"}
    assert identifiers(NOTE) == names
    assert names <= set(terms(NOTE))


def test_ordinary_prose_has_no_identifiers() -> None:
    assert not identifiers("A well-known fix, e.g. in 2024, isn't 1.5 times faster and/or OK.")


@pytest.mark.parametrize("word", ["हिन्दी", "தமிழ்", "мой"])
def test_combining_marks_of_other_scripts_stay_in_their_word(word: str) -> None:
    (stem,) = terms(word)
    assert len(stem) >= len(word) - 1


@pytest.mark.parametrize("query", ["迁移", "数据库", "库", "redis", "ข้อมูล"])
def test_text_without_spaces_is_found_by_any_word_in_it(query: str) -> None:
    assert set() < set(terms(query)) <= set(terms("先运行Redis数据库迁移脚本 ฐานข้อมูลใหม่"))


@pytest.mark.parametrize("unit", ["a", "aB", "a-", "_", "a/b.", "\u0301\u0316", "\ud83d", "\ufdfa"], ids=ascii)
def test_an_endless_word_gives_short_terms_without_spaces(unit: str) -> None:
    assert all(0 < len(term) <= LONGEST_TERM and " " not in term for term in terms(unit * 50_000))


def test_a_very_long_word_does_not_change_the_terms_of_its_neighbours() -> None:
    word = "हिन्दी"  # which ends in a combining mark
    assert terms(f"{word} {'x' * 300}")[0] == terms(word)[0]
    assert terms(f"{word} {'x' * 300}")[1:] == terms("x" * 300)


def test_threads_get_the_same_terms() -> None:
    texts = [" ".join(f"{'x' * size}{letter}ations" for letter in "bcdfg") for size in range(60)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(terms, texts)) == [terms(text) for text in texts]


def test_a_rarer_word_weighs_more(cache: Path) -> None:
    weights = Weights.load(cache)
    the, test, deploy, unknown = (weights[term] for term in terms("the tests deploying zxqvw"))
    assert the < test < deploy < unknown == HEAVIEST


def test_cached_weights_load_without_wordfreq(cache: Path) -> None:
    script = (
        "import pathlib, sys; from sidecar.index.vocabulary import Weights;"
        "Weights.load(pathlib.Path(sys.argv[1])); assert 'wordfreq' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, cache], check=True)


@pytest.mark.parametrize(("language", "size"), [("en", "large"), ("fil", "small"), ("ja", "small")])
def test_a_list_of_words_is_read_as_wordfreq_reads_it(language: str, size: str) -> None:
    assert list(frequency_list(language, size)) == wordfreq.get_frequency_list(language, size)


def test_a_damaged_cache_is_rebuilt(cache: Path, tmp_path: Path) -> None:
    (good,) = cache.glob("*.en.msgpack")
    (tmp_path / good.name).write_bytes(good.read_bytes()[:1000])
    Weights.load(tmp_path)
    assert (tmp_path / good.name).read_bytes() == good.read_bytes()


def test_weights_work_when_the_cache_cannot_be_written(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    assert Weights.load(tmp_path / "file" / "cache")["the"] < 1


def test_optional_marks_do_not_matter(home):
    pairs = [("שָׁלוֹם", "שלום"), ("مُحَمَّد", "محمد"), ("Ёмкость", "емкость"), (unicodedata.normalize("NFD", "ёж"), "еж")]
    for number, (written, _) in enumerate(pairs):
        home.write(f"{number}.md", written)
    call = home.serve().call
    assert [refs(call("knowledge/search", query=typed)["hits"]) for _, typed in pairs] == [
        [f"main//{n}"] for n in range(4)
    ]
