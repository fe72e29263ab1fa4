"""`sidecar instructions check` reports what has rotted in agents' instruction files, and nothing else."""

import json

import pytest
from msgspec.structs import replace

from sidecar.instructions import files
from sidecar.instructions.check import Checker
from tests.home import write

RULE = "Every migration needs a way back, and a test of it.\n"
PROJECT = {
    "AGENTS.md": "# Rules\n",
    ".gitignore": "src/secret.py\n",
    ".github/owners.md": "",
    "src/app.py": "print('the application')\n",
    "docs/guide.md": "# Guide\n",
    "scripts/ci.sh": "true\n",
    "packages/web/src/view.py": "",
    "packages/web/package.json": json.dumps({"scripts": {"storybook": "x"}}),
    "package.json": json.dumps({"scripts": {"test": "x", "lint": "x"}}),
    "Makefile": "TOOLS := fmt vet\n$(TOOLS):\n\ttrue\ncheck all: fmt\n\tgo deploy\nimage-%:\n\ttrue\n",
    "justfile": "port := '1'\nalias s := serve\n@serve host='a':\n  true\n",
}


def put(root, contents):
    for path, content in contents.items():
        write(root / path, content)


@pytest.fixture
def project(home):
    put(home.cwd, PROJECT)
    return home.cwd


def commit(home):
    home.git("init", "-q")
    home.git("add", "-A")
    home.git("commit", "-qm", "Change")


def checked(root, text, path="AGENTS.md"):
    checker = Checker(root)
    (file,) = files.chosen(checker.tree, checker.files, [path])
    return checker.findings(replace(file, text=text))


def found(root, text, path="AGENTS.md"):
    return [(finding.code, text[finding.start : finding.end]) for finding in checked(root, text, path)]


@pytest.mark.parametrize(
    ("text", "code", "span"),
    [
        ("Routes are in `src/routes.py`.", "dead-path", "src/routes.py"),
        ("Do not edit `src/routes.py:12` by hand.", "dead-path", "src/routes.py"),
        ("😀\r\n\r\nRoutes are in src/routes.py.\r\n", "dead-path", "src/routes.py"),
        ("See [the plan](docs/plan.md#top).", "dead-path", "docs/plan.md"),
        ("@docs/plan.md", "dead-path", "docs/plan.md"),
        ("Handlers are in `src/handlers/`.", "dead-path", "src/handlers/"),
        ("```sh\n./scripts/ship.sh --now\n```", "dead-path", "./scripts/ship.sh"),
        ("# Rules\r\rDo not create it.\r\r```\rmake ship\r```\r", "dead-command", "make ship"),
        ("Run `./ship.sh`.", "dead-path", "./ship.sh"),
        ("Run `npm run e2e`.", "dead-command", "npm run e2e"),
        ("Run `pnpm db:seed`.", "dead-command", "pnpm db:seed"),
        ("```bash\nmake check && CI=1 make deploy # ship\n```", "dead-command", "make deploy"),
        ("Run `pnpm --filter web db:seed`.", "dead-command", "pnpm --filter web db:seed"),
        ("Run `yarn workspace @acme/web db:seed`.", "dead-command", "yarn workspace @acme/web db:seed"),
        ("Léase [la guía](docs/plan.md).", "dead-path", "docs/plan.md"),
        ("Run `just port`.", "dead-command", "just port"),
        ("`src/a.py` <!-- sidecar-ignore repeated -->", "dead-path", "src/a.py"),
        ("`src/a.py` <!-- sidecar-ignore -->\n`src/b.py`", "dead-path", "src/b.py"),
    ],
)
def test_what_is_dead_is_found_without_git(project, text, code, span):
    assert found(project, text) == [(code, span)]


@pytest.mark.parametrize(
    "text",
    [
        "See `src/app.py`, `app.py`, `src/app`, `src/app.main` and `src/view.py`.",
        "Name it well, e.g. `src/billing.py`.",
        "For example:\n\n- `src/billing.py`",
        "See `src/<name>.py`, `src/foo.py`, `src/**/*.py` and `src/{a,b}.py`.",
        "See https://example.com/src/a.py, `@scope/pkg`, `net/http`, `Node.js`, `~/src/a.py` and `../src/a.py`.",
        "See `dist/app.py`, `src/build/a.py` and `src/secret.py`.",
        "Do not create `src/utils.py`.",
        "```python\nopen('src/a.py')\n```\n<!-- `src/a.py` -->",
        "Run `npm run storybook`, `npm install`, `yarn tsc`, `npm run <script>` and `npm run e2e --if-present`.",
        "Run `make vet`, `make all`, `make image-web`, `make -C other ship`, `just s` and `just serve`.",
        "```sh\ncd ../other\nmake ship\n```",
        "Run `pnpm --filter web storybook`, `pnpm --filter web exec tsc` and `npm -w web run lint`.",
        "The tool reads each customer's `.github/labels.md`.",
        "Run `scripts/tag.sh`, from [the toolbox](https://example.com/toolbox).",
        "Más adelante habrá un módulo `src/billing.py`.",
        "Ma\u0301s adelante habra\u0301 un mo\u0301dulo `src/billing.py`.",
        "Read [the plan](.agents/plan.md).",
        pytest.param(f"See `{'a' * 290}/b.py` and @{'a' * 290}.", id="a name too long for a file"),
        "Always make sure, and just ask.",
        "`src/a.py` <!-- sidecar-ignore -->",
        "<!-- sidecar-ignore dead-command -->\n```sh\ntrue\nmake ship\n```",
    ],
)
def test_what_may_be_meant_otherwise_is_no_finding(project, text):
    assert found(project, text) == []


def test_a_makefile_that_includes_an_unknown_file_may_have_any_target(project):
    write(project / "Makefile", "include $(SDK)/rules.mk\n")
    assert found(project, "Run `make deploy`.") == []


def test_a_deep_manifest_speaks_only_for_the_files_near_it(project):
    (project / "package.json").unlink()
    write(project / "packages/web/AGENTS.md", "# Web\n")
    assert found(project, "Run `npm run e2e`.") == []
    assert found(project, "Run `npm run e2e`.", "packages/web/AGENTS.md") == [("dead-command", "npm run e2e")]


def test_a_deep_manifest_speaks_for_any_file_of_a_script_that_it_once_had(home, project):
    (project / "package.json").unlink()
    commit(home)
    write(project / "packages/web/package.json", "{}")
    assert found(project, "Run `npm run e2e` and `npm run storybook`.") == [("dead-command", "npm run storybook")]


def test_another_projects_file_is_read_only_when_it_is_named(project):
    write(project / "vendor/lib/AGENTS.md", RULE)
    assert [file.path for file in files.find(project)] == ["AGENTS.md"]
    assert [file.text for file in files.find(project, ["vendor/lib/AGENTS.md"])] == [RULE]


def test_a_path_that_was_real_is_dead_unless_the_text_says_so(home, project):
    commit(home)
    home.git("rm", "-q", "src/app.py")
    assert found(project, "Add new routes to `src/app.py`.") == [("dead-path", "src/app.py")]
    assert found(project, "We removed `src/app.py`. Never bring back `src/app.py`.") == []


@pytest.mark.parametrize(
    "text", ["`make check` generates a page from `src/app.py`.", "`make check` leyó `src/app.py`."]
)
def test_what_may_be_an_example_counts_once_git_shows_that_it_was_real(home, project, text):
    write(project / "Makefile", "check:\n")
    commit(home)
    home.git("rm", "-q", "src/app.py")
    write(project / "Makefile", "all:\n")
    assert found(project, text) == [("dead-command", "make check"), ("dead-path", "src/app.py")]


def test_a_short_label_that_two_files_share_is_no_repeated_passage(project):
    label = "**Applies to**: every service that has a database"
    put(project, {"AGENTS.md": f"{label}\n\n{RULE}", "src/AGENTS.md": "# Source\n"})
    assert found(project, f"{label}\n\nBe brief.\n\n{RULE}", "src/AGENTS.md") == [("repeated", RULE.strip())]


def test_renames_are_followed_and_written_as_the_path_was(home, project):
    commit(home)
    home.git("mv", "src/app.py", "src/main.py")
    home.git("mv", "docs", "manual")
    commit(home)
    home.git("mv", "src/main.py", "src/start.py")
    findings = checked(project, "See `./src/app.py`, `docs/` and [it](docs/guide.md).")
    assert [finding.replacement for finding in findings] == ["./src/start.py", "manual/", "manual/guide.md"]


def test_a_bare_name_is_dead_once_git_shows_that_it_was_real(home, project):
    commit(home)
    text = "See `justfile`, `scripts/` and `Node.js`. Run `yarn lint` and `yarn tsc`."
    assert found(project, text) == []
    home.git("rm", "-rq", "scripts")
    write(project / "package.json", "{}")
    commit(home)
    assert found(project, text) == [("dead-path", "scripts/"), ("dead-command", "yarn lint")]


def test_a_passage_is_repeated_only_for_an_agent_that_loads_both(project):
    put(project, {"AGENTS.md": RULE, "CLAUDE.md": RULE, "src/AGENTS.md": RULE})
    assert found(project, RULE, "CLAUDE.md") == []
    assert found(project, RULE, "src/AGENTS.md") == [("repeated", RULE.strip())]
    write(project / "CLAUDE.md", f"@AGENTS.md\n\n{RULE}")
    assert found(project, RULE, "CLAUDE.md") == [("repeated", RULE.strip())]


def test_a_link_is_one_file_and_none_leads_out_of_the_repository(home, project):
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    (project / "GEMINI.md").symlink_to(write(home.root / "private.md", "Private\n"))
    (file,) = files.find(project)
    assert {"Claude Code", "Codex"} <= {load.agent for load in file.loads}


def test_the_command_needs_no_set_up_counts_each_agents_start_and_exits_1_on_a_finding(home, project):
    home.settings.unlink()
    rules = {".claude/rules/a.md": "Always\n", ".claude/rules/b.md": "---\npaths: [src/**]\n---\nSometimes\n"}
    put(project, {"CLAUDE.md": "@docs/guide.md\n", "src/CLAUDE.md": "Nested\n", **rules})
    result = home.json("instructions", "check")
    assert len(result["files"]) == 6
    assert result["agents"][0]["agent"] == "Claude Code"
    assert result["agents"][0]["chars"] == len("@docs/guide.md\n# Guide\nAlways\n")
    write(project / "docs/guide.md", "# Guide\n\nRun `make ship`.\n")
    assert "docs/guide.md:3: `make ship`" in home.run("instructions", "check", status=1).stdout
    assert "nothing.md is not a file" in home.run("instructions", "check", "nothing.md", status=1).stderr


@pytest.mark.parametrize("path", ["../../AGENTS.md", "src/view.py"])
def test_a_path_given_from_a_subfolder_is_refused_with_where_paths_start(home, project, path):
    commit(home)
    refused = home.run("instructions", "check", path, cwd=project / "packages/web", status=1)
    assert f"{project}.\nhint: Give the path from that folder" in refused.stderr


def test_nothing_that_the_repository_names_is_run(home, project):
    write(project / ".gitattributes", "* diff=own filter=own\n")
    write(project / "Makefile", "X := $(shell touch ran)\n")
    commit(home)
    home.git("mv", "src/app.py", "src/main.py")
    commit(home)
    for key in ("core.fsmonitor", "core.pager", "diff.external", "diff.own.textconv", "filter.own.clean"):
        home.git("config", key, "touch ran; cat")
    write(project / "package.json", "{}")
    assert len(found(project, "See `src/app.py`. Run `yarn lint`, `make ship` and `touch ran`.")) == 3
    assert not (project / "ran").exists()
