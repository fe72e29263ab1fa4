"""Look for bytes that break a parser's laws, guided by coverage. Needs `pip install atheris`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sidecar", "tests"]):
    from tests.laws import LAWS

_BY_NAME = {law.__name__: law for law in LAWS}


def fuzz(law, seconds, seed):
    """libFuzzer ends the process. On a failure it prints the input."""
    start, words = LAWS[law]
    with tempfile.TemporaryDirectory() as scratch:
        (corpus := Path(scratch, "corpus")).mkdir()
        (corpus / "start").write_text(start)
        spelled = ("".join(f"\\x{byte:02x}" for byte in word.encode()[:60]) for word in words)
        (dictionary := Path(scratch, "words")).write_text("".join(f'"{word}"\n' for word in spelled))
        limits = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=500", f"-seed={seed}"]
        places = [f"-dict={dictionary}", f"-artifact_prefix={tempfile.gettempdir()}/", str(corpus)]
        atheris.Setup([sys.argv[0], "-verbosity=0", "-print_final_stats=1", *limits, *places], law)
        atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("law", nargs="?", choices=_BY_NAME, help="Without one, each in turn.")
    parser.add_argument("--seconds", type=int, default=60, help="For each law.")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.law:
        fuzz(_BY_NAME[args.law], args.seconds, args.seed)
    broken = [name for name in _BY_NAME if subprocess.call([sys.executable, "-m", __spec__.name, name, *sys.argv[1:]])]
    if broken:
        raise SystemExit(f"Broken: {', '.join(broken)}")


if __name__ == "__main__":
    main()
