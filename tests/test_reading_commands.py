"""How a shell line is read: which entries of `commands` it matches, and which files it writes."""

import pytest

from sidecar.actions import entries
from sidecar.actions.matching import Action, is_too_broad, matches_nothing
from sidecar.actions.shell_line import ShellLine
from sidecar.actions.tool_calls import action_of
from tests.test_actions import call, decision, rule

# An entry, the lines that it matches, and the lines that it does not.
COMMANDS = [
    (
        "git push",
        ["git -C api push", "git --no-pager -c a=b push", "/usr/bin/git push", "\\git push"],
        ["git stash push", "git log --grep push", "git --no-pager stash push", "git commit -m push", "git -C push log"],
    ),
    (
        "git push --force",
        ["cd x && git push 2>&1 --force", "git push -f", "git push -uf origin main", "ls | git push >o --force"],
        ["git stash push --force", "git push --force-with-lease", "git push; rm -f x"],
    ),
    ("git push origin --force", ["git push --force origin"], ["git push --force fork"]),
    ("git switch -c", ["git switch -c x"], ["git -c a=b switch x"]),
    ("git stash drop", ["git stash drop -q"], ["git stash push -m drop", "git stash show drop"]),
    ("git * --no-verify", ["git commit -m x --no-verify"], ["git commit -m x"]),
    ("* --no-verify", ["git push --no-verify"], ["git push"]),
    (
        "rm -rf",
        ["rm -fr x", "rm -r -f x", "rm -rfv x", "rm -Rf x", "rm x --recursive --force", "find . -exec rm -fr {} +"],
        ["rm -r x", "rm -f x", "rm -f x; ls -r", "git rm -rf x"],
    ),
    (
        "pip install",
        ["pip3 install x", "pip3.12 install x", "python -m pip install x", "py -3 -m pip -q install x"],
        ["pip show install", "uv pip install x", "python a.py -m pip install"],
    ),
    (
        "pytest",
        ["uv run pytest", "uv run --with x python3 -m pytest", "poetry run pytest", "uvx pytest", "py.test"],
        ["uv add pytest", "pip install pytest", "command -v pytest", "uv run --with pytest ruff"],
    ),
    ("jest", ["npx jest", "npx -y jest@29", "pnpm exec jest", "yarn jest", "npm exec -- jest"], ["yarn add jest"]),
    (
        "npm install",
        [
            *("npm i", "sudo --user bob npm install", "npm --prefix web install", "npm --unknown value install"),
            *("bash <<E\nnpm install\nE", "cat <<E; npm install\nx\nE", "cat <<E; npm install", "sh <<< 'npm i'"),
            *("bash -c -- 'npm install'", "cat <<E | sh\nnpm install\nE", "bash -euo pipefail -c 'npm install'"),
            *('pwsh -NoProfile -Command "npm install"', "C:\\node\\npm.cmd install", "command npm install -v"),
        ],
        ["npm run build -- install", "npm help install", "cat <<E; ls\nnpm install\nE", "sh a.sh <<E\nnpm install\nE"],
    ),
    ("npm test", ["npm run test"], ["npm install test"]),
    ("npm run build", ["npm run -s build"], ["npm run lint -- build"]),
    ("yarn add", ["yarn workspace web add x", "yarn global add x"], ["yarn why add"]),
    ("cargo test", ["cargo +nightly test"], ["cargo build --bin test"]),
    ("pytest -x tests/a", ["pytest -x tests/a", "pytest tests/b tests/a -xq"], ["pytest tests/a"]),
    ("docker compose down", ["docker compose -f a.yml down -v", "docker-compose down"], ["docker compose logs down"]),
    ("docker rm", ["docker container rm x"], ["docker exec web rm x"]),
    ("docker prune", ["docker system prune"], ["docker ps"]),
    ("make deploy", ["make -j4 build deploy", "make -C api ENV=1 deploy"], ["make build"]),
    ("kubectl delete -n prod", ["kubectl --namespace=prod delete pod x"], ["kubectl -n test delete pod x"]),
    ("find -delete", ["find . -delete"], ["find . -depth -ls -type f"]),
    ("cp a b", ["cp -v a b"], ["cp b a"]),
    ("git push --force:*", ["git push --force", "git push --force origin"], ["git push --force-with-lease"]),
    ("Bash(npm install *)", ["npm install", "npm install x"], ["npm test"]),
    ("Bash(npm run test:*)", ["npm run test", "npm run test:unit"], ["npm run testing"]),
]
CASES = [(entry, line, line in matching) for entry, matching, others in COMMANDS for line in (*matching, *others)]

WRITING = [
    *("sed -i s/a/b/ @", "sed -Ei.bak -e s/a/b/ @", "sed -i '' s/a/b/ @", "sed --in-place s/a/b/ @"),
    *("perl -pi -e s/a/b/ @", "ls | sudo tee -a @", "cp x @", "cp gen.ts web/", "cp -t web gen.ts", "mv @ x", "mv x @"),
    *("rm -f @", "touch @", "dd if=x of=@", "curl -sSo @ x", "npx prettier --write @", "git -C web rm gen.ts"),
    *("cd web && echo x > gen.ts", "cd web; cd ..; ls >> @", "(cd /tmp; ls); ls > @", "cd web && sh -c 'rm gen.ts'"),
    *("pushd /tmp; popd; ls > @", "cd web && cat <<E > gen.ts\nx\nE", "cat > @ <<E; ls\nx\nE", "> @", "ls > $PWD/@"),
    *("{ cd /tmp; ls; } > @", 'cd "$(git rev-parse --show-toplevel)" && rm @', "Set-Content -Path web\\gen.ts x"),
    *("cat <<E > @; ls\nx\nE", "tee <<E @\nx\nE", "find . -exec cp {} @ \\;", 'move "old\\gen.ts" web'),
]
NOT_WRITING = [
    *("sed s/a/b/ @", "sed -n 1p @", "cp @ x", "cat @ > x", "cd /tmp && echo x > @", "(cd web); ls > gen.ts"),
    *("prettier --check @", "git rm --cached @", "git add @", "sed -i @ x", "echo rm @", "touch -r @ x", "wc < @"),
]


def matches(entry, line):
    return bool(Action(line, files=(), writes=True, cwd="/w", root="/w").match([entry], []))


def test_an_entry_matches_a_command_as_a_person_reads_it():
    assert [(entry, line) for entry, line, expected in CASES if matches(entry, line) != expected] == []


def test_the_check_before_parsing_rules_out_no_line_that_would_match():
    plain_entries = [entry for entry, _, _ in COMMANDS if not entry.endswith((")", ":*"))]
    for _, line, _ in CASES:
        commands = ShellLine(line).commands
        for entry in plain_entries:
            fits = any(entries.fits(entry.split(), command) for command in commands)
            assert matches(entry, line) == fits, (entry, line)


def test_a_guard_on_a_path_holds_for_the_commands_that_write_it(tmp_path):
    def is_guarded(line):
        action = Action(line.replace("@", "web/gen.ts"), (), writes=True, cwd=str(tmp_path), root=str(tmp_path))
        return action.match([], ["web/gen.ts"]) == ("web/gen.ts", True)

    assert [line for line in WRITING if not is_guarded(line)] == []
    assert [line for line in NOT_WRITING if is_guarded(line)] == []


def test_a_backup_of_a_guarded_file_is_no_write_to_it():
    assert ShellLine("cp a.lock a.lock.bak").written_files() == ["a.lock.bak"]


@pytest.mark.parametrize("body", ["some text\n" * 21_000, "x" * 210_000 + "\n"], ids=["lines", "one line"])
def test_what_follows_a_long_here_document_is_read(body):
    assert matches("npm install", f"cat > a <<'E'\n{body}E\nnpm install")
    assert not matches("npm install", f"cat > a <<'E'\n{body}npm install\nE\nls")


def test_an_editor_that_only_shows_a_file_does_not_write_it():
    viewed = action_of("str_replace_editor", {"command": "view", "path": "a"})
    assert (viewed["files"], viewed["writes"]) == (["a"], False)
    assert action_of("str_replace_editor", {"command": "create", "path": "a"})["writes"]


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_command_starts_in_the_folder_that_its_tool_is_given(home, is_indexed):
    (home.cwd / ".git").mkdir(exist_ok=True)
    rule(home, "paths: [web/gen.ts]\nguard: deny")
    if is_indexed:
        home.run("index")
    assert decision(call(home, {"command": "echo x > gen.ts", "workdir": "web"})) == "deny"
    assert call(home, {"command": "echo x > web/gen.ts", "dir_path": str(home.root)}) == {}
    from_outside = {"command": "echo x > gen.ts", "working_directory": str(home.cwd / "web")}
    assert decision(call(home, from_outside, cwd=str(home.root))) == "deny"


def test_a_permission_rule_is_judged_by_the_command_within_it():
    assert all(map(is_too_broad, ["Bash(git:*)", "Bash(*)", "git:*"]))
    assert not any(is_too_broad(entry) or matches_nothing(entry) for entry, _, _ in COMMANDS)


def test_a_permission_rule_guards_and_lint_names_an_entry_that_matches_nothing(home):
    rule(home, 'commands: ["Bash(npm install *)", "git push --force:*", "cd web && make"]\nguard: deny')
    assert decision(call(home, "npm install")) == "deny"
    [problem] = home.serve().call("knowledge/lint")["problems"]
    assert problem["code"] == "bad-trigger" and "cd web && make" in problem["message"]


def test_lint_names_paths_that_would_match_no_file(home):
    for name, paths in {"outside": '"../other/**"', "exception": '"!docs/**"', "sound": '"web/**", "!web/a"'}.items():
        home.write(f"{name}.md", f"---\npaths: [{paths}]\nguard: deny\n---\nThe {name} files are generated.\n")
    problems = home.serve().call("knowledge/lint")["problems"]
    assert sorted((problem["code"], problem["message"].partition(". ")[0]) for problem in problems) == [
        ("bad-trigger", "'../other/**' would match no file"),
        ("bad-trigger", "Exceptions alone would match no file"),
    ]
