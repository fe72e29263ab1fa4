"""What is known of common programs, in one table. The hook loads this at every tool call, so it imports little."""

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from typing import Literal


class Program:
    """How one program reads its arguments. Lists are given as words, and as phrases with commas between them."""

    def __init__(  # noqa: PLR0915 (a dataclass takes too long to import)
        self,
        names: str,
        *,
        valued: str = "",
        same: str = "",
        has_flag_groups: bool = True,
        subcommands: str = "",
        groups: str = "",
        long_forms: str = "",
        has_own_options_first: bool = False,
        stands_for: str = "",
        runs: str = "",
        runs_after: str = "",
        runs_unless: str = "",
        script: "Literal['', 'option', 'rest', 'arguments']" = "",
        folder: str = "",
        files: "Literal['', 'reads', 'writes', 'writes first', 'copies', 'moves']" = "",
        writes_with: str = "",
        writes_unless: str = "",
        code: str = "",
        output: str = "",
        target: str = "",
    ) -> None:
        self.names = names.split()
        """Its usual names, which all mean the same program."""
        self.valued = f"{valued} {folder} {code} {output} {target}".split()
        """The options that take a value."""
        self.same = _phrases(same)
        """Sets of options or subcommands that mean the same."""
        self.has_flag_groups = has_flag_groups
        """Whether `-ab` is `-a -b`."""
        self.subcommands = f"{subcommands} {groups}".split()
        self.groups = groups.split()
        """The subcommands that have subcommands of their own."""
        self.long_forms = _phrases(long_forms)
        """Phrases that mean the same as their last word does as a subcommand. `*` is any word."""
        self.has_own_options_first = has_own_options_first
        """Whether an option in front of the subcommand means something else than it does behind it."""
        self.stands_for = stands_for.split()
        """The program and subcommand that it is another way to call."""
        self.runs = _phrases(runs)
        """The subcommands with which it runs another program. With `.` it needs none."""
        self.runs_after = runs_after.split()
        """The options that are followed by another program and its arguments."""
        self.runs_unless = runs_unless.split()
        self.script = script
        """Where it takes a shell script: as the argument of `-c`, as all that follows `/c`, or as its arguments."""
        self.folder = folder.split()
        """The options that name the folder in which it works."""
        self.files = files
        """What it does to its operands."""
        self.writes_with = writes_with.split()
        """The options or subcommands with which it writes its operands."""
        self.writes_unless = writes_unless.split()
        self.code = code.split()
        """The options that give it a program's text. Without one of them, its first operand is that text."""
        self.output = output.split()
        """The options that name a file that it writes."""
        self.target = target.split()
        """The options that name where it copies or moves to."""

    def spellings(self, word: str) -> list[str]:
        """Return the words that mean the same as this option or subcommand, itself included."""
        return next((words for words in self.same if word in words), [word])


def _phrases(text: str) -> list[list[str]]:
    return [phrase.split() for phrase in text.split(",") if phrase]


_PACKAGES = "install add remove uninstall update upgrade publish link unlink pack init create audit list view info why"
_PIP_OPTIONS = "--python --proxy --cache-dir --log --index-url -i --timeout"
_UV_OPTIONS = "--with --with-requirements --from --python -p --project --package --extra --group --env-file --index"

# fmt: off
_TABLE = (
    # Shells, and programs that only run another.
    Program("sh", script="option", valued="-o"),
    *(Program(name, script="option", valued="-o -O --rcfile") for name in ("bash", "zsh", "dash", "ksh", "fish")),
    Program("pwsh powershell", script="rest", has_flag_groups=False),
    Program("cmd", script="rest"),
    Program("eval", script="arguments"),
    Program("sudo", runs=".", valued="-u --user -g --group -h --host -p --prompt -C -r -t -T -U", folder="-D --chdir"),
    Program("doas", runs=".", valued="-u"),
    Program("env", runs=".", valued="-u --unset", folder="-C --chdir"),
    Program("nice", runs=".", valued="-n --adjustment"),
    Program("timeout gtimeout", runs=".", valued="-k --kill-after -s --signal"),
    Program("xargs", runs=".", valued="-n --max-args -I -P --max-procs -L -d --delimiter -a --arg-file -s -E"),
    Program("time", runs=".", valued="-f --format -o"),
    Program("watch", runs=".", valued="-n --interval"),
    Program("command", runs=".", runs_unless="-v -V"),
    *(Program(name, runs=".") for name in ("nohup", "exec", "builtin", "stdbuf", "setsid", "cross-env", "corepack")),
    Program("find", runs_after="-exec -execdir", has_flag_groups=False),
    # Python.
    Program("python python3 py", runs_after="-m", valued="-W -X -c"),
    Program("pip pip3", valued=_PIP_OPTIONS, same="-U --upgrade, -e --editable, -r --requirement",
            subcommands="install uninstall download freeze list show check wheel help", groups="cache config index"),
    Program("pytest py.test", valued="-k -m -p -c -o -n -W -r"),
    Program("uv", runs="run, tool run", valued=_UV_OPTIONS, folder="--directory", long_forms="pip install",
            subcommands="run add remove sync lock build publish init venv export help", groups="pip tool python cache"),
    Program("uvx", runs=".", valued=_UV_OPTIONS, folder="--directory"),
    *(Program(name, runs="run", valued="-C --directory -P --project --spec -e --env", groups="env self",
              subcommands=f"{_PACKAGES} run lock sync build show")
      for name in ("poetry", "pipenv", "pdm", "hatch", "pipx", "pixi")),
    *(Program(name, runs="run", valued="-n --name -p --prefix") for name in ("conda", "mamba", "micromamba")),
    Program("coverage", runs_after="-m", subcommands="report html"),
    # JavaScript.
    Program("npm", runs="exec", valued="--prefix -C -w --workspace --registry --loglevel --cache --package",
            same="install i add, uninstall remove rm un, run run-script, exec x, test t, -g --global, -D --save-dev",
            subcommands=f"{_PACKAGES} ci exec test start version ls help", groups="run cache config",
            long_forms="run test, run start"),
    Program("pnpm", runs="exec, dlx, .", valued="--filter -F --package", folder="-C --dir", long_forms="run test",
            same="install i, remove rm uninstall, -g --global, -D --save-dev",
            subcommands=f"{_PACKAGES} exec dlx test help", groups="run store config"),
    Program("yarn", runs="exec, dlx, run, .", valued="-p --package", folder="--cwd", groups="run global cache config",
            subcommands=f"{_PACKAGES} exec dlx workspace help", long_forms="global *, workspace * *"),
    Program("bun", runs="x, run", valued="--filter", folder="--cwd", same="install i, remove rm",
            subcommands=f"{_PACKAGES} x test build", groups="run pm", long_forms="run test, run build"),
    *(Program(name, runs=".", valued="-p --package") for name in ("npx", "pnpx", "bunx")),
    # Other tools with subcommands.
    Program("git", folder="-C", has_own_options_first=True, writes_with="rm mv", writes_unless="--cached -n --dry-run",
            valued="-c --git-dir --work-tree --namespace -m --message --grep --author", same="--force -f",
            subcommands="add am apply blame branch checkout cherry-pick clean clone commit config diff fetch grep help "
                        "init log merge mv pull push rebase reset restore revert rm show status switch tag",
            groups="stash remote worktree submodule bisect", long_forms="submodule foreach git *"),
    Program("gh", valued="-R --repo", subcommands="api", groups="pr issue repo release run workflow auth secret"),
    Program("docker", valued="-H --host --context --config --log-level --file -p --project-name --profile --env-file",
            subcommands="run exec build push pull rm rmi ps logs stop start restart kill login tag cp inspect images",
            groups="compose container image volume network system buildx", same="--volumes -v",
            long_forms="container *, image *, buildx build, compose build, compose push, compose pull"),
    Program("docker-compose", stands_for="docker compose"),
    Program("kubectl", valued="-n --namespace --context --kubeconfig --cluster", same="-n --namespace",
            subcommands="get describe apply create delete edit exec logs patch scale drain explain",
            groups="config rollout auth"),
    Program("helm", valued="-n --namespace --kube-context", groups="repo plugin",
            subcommands="install upgrade uninstall rollback list template"),
    *(Program(name, has_flag_groups=False, subcommands="init plan apply destroy import show", groups="state workspace")
      for name in ("terraform", "tofu")),
    Program("cargo", valued="--config -Z --color -p --package --manifest-path", same="build b, test t, run r, check c",
            subcommands=f"{_PACKAGES} build test run check clippy fmt clean doc bench help"),
    Program("go", has_flag_groups=False, valued="-C", groups="mod work tool",
            subcommands="build test run get install generate vet fmt clean list doc help"),
    Program("dotnet", has_flag_groups=False, groups="tool nuget", long_forms="watch *",
            subcommands="build test run add remove restore publish pack clean new format"),
    Program("bundle", runs="exec", subcommands=f"{_PACKAGES} exec"),
    Program("apt apt-get", valued="-o -t", subcommands="install remove purge update upgrade search show list"),
    Program("brew", subcommands=f"{_PACKAGES} search", groups="services"),
    Program("make gmake", valued="-C -f -j -I -o -W"),
    Program("gradle gradlew"),
    Program("mvn mvnw", has_flag_groups=False),
    *(Program(name, has_flag_groups=False) for name in ("java", "gcc", "clang", "openssl", "ffmpeg", "xcodebuild")),
    # Programs that read or write the files that they are given.
    *(Program(name, files="reads") for name in ("cat", "nl", "less", "get-content")),
    *(Program(name, files="reads", valued="-n -c") for name in ("head", "tail")),
    Program("sed gsed", files="reads", writes_with="-i", code="-e --expression -f --file", same="-i --in-place"),
    Program("perl", writes_with="-i", code="-e -E", valued="-M -I"),
    Program("rm", files="writes", same="-r -R --recursive, -f --force"),
    *(Program(name, files="writes") for name in ("tee", "unlink", "rmdir", "del", "sponge")),
    Program("touch", files="writes", valued="-r --reference -d --date -t"),
    Program("truncate", files="writes", valued="-s --size -r --reference"),
    Program("cp", files="copies", target="-t --target-directory", same="-r -R --recursive, -f --force"),
    Program("install", files="copies", target="-t --target-directory", valued="-m -o -g"),
    Program("rsync", files="copies", valued="-e --exclude --include", writes_unless="-n --dry-run"),
    *(Program(name, files="copies") for name in ("ln", "copy")),
    Program("mv", files="moves", target="-t --target-directory", same="-f --force"),
    Program("move", files="moves"),
    Program("dd", output="of"),
    *(Program(name, output="-o --output") for name in ("curl", "sort")),
    Program("wget", output="-O --output-document"),
    Program("prettier", writes_with="--write -w", valued="--config --ignore-path"),
    Program("eslint", writes_with="--fix", valued="-c --config"),
    Program("gofmt", writes_with="-w"),
    Program("black", files="writes", valued="--config --exclude", writes_unless="--check --diff"),
    Program("ruff", subcommands="check format", writes_with="format --fix", valued="--config --exclude",
            writes_unless="--check --diff"),
    Program("remove-item", files="writes", has_flag_groups=False),
    *(Program(name, files="writes first", has_flag_groups=False, valued="-Value -Encoding -ItemType")
      for name in ("set-content", "add-content", "out-file", "new-item")),
    Program("copy-item", files="copies", has_flag_groups=False, target="-Destination"),
    Program("move-item", files="moves", has_flag_groups=False, target="-Destination"),
)
# fmt: on
_BY_NAME = {name: program for program in _TABLE for name in program.names}
_UNKNOWN = Program("")


def name_of(word: str) -> str:
    """Return a program's name without its folder, and without the ending that it has on Windows."""
    name = word.replace("\\", "/").rpartition("/")[2]
    return name[:-4] if name.lower().endswith((".exe", ".cmd", ".bat")) else name


def named(name: str) -> Program:
    """Return what is known of a program, which may be nothing. A version, as in `pip3.12`, makes no difference."""
    return _BY_NAME.get(name.lower()) or _BY_NAME.get(name.rstrip("0123456789").removesuffix("."), _UNKNOWN)


def names_for(name: str) -> list[str]:
    """Return the names that an entry's program goes by. A name with a version, such as `python3.9`, has no other."""
    program = _BY_NAME.get(name.lower())
    return program.names if program else [name.lower()]
