import sys

from tests.home import eventually, write

NOTE = "The pelican gateway listens on port 7411.\n"


def test_a_delivered_note_is_marked_wrong_and_then_forgotten(home, start):
    note = home.write("gateway.md", NOTE)
    home.run("inject", "which port does the pelican gateway listen on")
    nvim = start()
    nvim.command("Sidecar deliveries")
    nvim.shows("/deliveries", "main//gateway")
    nvim.press("n")
    nvim.says("Lowered main//gateway")
    nvim.press("w")
    nvim.answer("It moved<CR>")
    nvim.says("Disputed")
    nvim.command("Sidecar doubts")
    nvim.shows("/doubts", "It moved")
    nvim.press("f")
    nvim.says("Archived")
    assert not note.exists()


def test_a_rename_moves_the_file_with_its_links_and_feedback(home, start):
    home.write("gateway.md", NOTE)
    home.run("feedback", "gateway", "negative", "--reason", "It moved")
    nvim = start()
    nvim.edit(home.write("a.md", "[[gateway]] and [[nowhere]]\n"))
    eventually(lambda: nvim.lua("return #vim.diagnostic.get(0)"))
    nvim.lua("vim.lsp.buf.rename('pelican')")
    nvim.shows("a.md", "[[pelican]]")
    eventually(lambda: [each["ref"] for each in home.json("doubts")["notes"]] == ["main//pelican"])


def test_a_rename_to_a_name_that_is_taken_is_refused_and_edits_nothing(home, start):
    home.write("gateway.md", NOTE)
    home.write("pelican.md", "Sourdough bakes in a Dutch oven.\n")
    nvim = start()
    nvim.edit(home.write("a.md", "[[gateway]] and [[nowhere]]\n"))
    eventually(lambda: nvim.lua("return #vim.diagnostic.get(0)"))
    nvim.lua("vim.lsp.buf.rename('pelican')")
    nvim.says("main//pelican exists")
    assert not nvim.lua("return vim.bo.modified")


def test_an_open_list_follows_a_source_and_still_true_asks_about_one_that_was_renamed(home, start):
    source = write(home.cwd / "port.py", "PORT = 7411\n")
    home.run("remember", NOTE, "--name", "gateway", "--source", "port.py")
    write(source, "PORT = 7412\n")
    nvim = start()
    nvim.command("Sidecar doubts")
    nvim.shows("/doubts", "port.py changed")
    nvim.decide("t")
    nvim.shows("/doubts", "No note is stale")
    source.rename(home.cwd / "ports.py")
    nvim.shows("/doubts", "port.py changed")
    nvim.lua("vim.fn.inputlist = function(lines) vim.notify(table.concat(lines, ' ')); return 1 end")
    nvim.decide("t")
    nvim.says("Use ports.py")
    nvim.shows("/doubts", "No note is stale")
    assert "ports.py" in (home.bundle / "memories/gateway.md").read_text()


def test_a_lead_is_listed_and_forgetting_its_read_only_note_offers_to_exclude_it(home, start):
    settings = write(home.cwd / "sidecar.toml", '[bundles.docs]\npath = "docs"\nwritable = false\n')
    write(home.cwd / "docs/gateway.md", NOTE)
    home.run("trust", "--yes")
    home.run("inject", "which port does the pelican gateway listen on", "--limit", "0", "--leads", "1")
    nvim = start()
    nvim.command("Sidecar deliveries")
    nvim.shows("/deliveries", "docs//gateway  lead: ")
    nvim.press("f")
    nvim.answer("y<CR>")
    nvim.says("Excluded docs//gateway")
    assert "/gateway.md" in settings.read_text()


def test_an_untrusted_project_says_so_and_is_trusted_in_a_terminal(home, start):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    nvim = start()
    nvim.says("waits for your trust")
    nvim.command("Sidecar review")
    nvim.says("This project is not trusted: run :Sidecar trust")
    nvim.command("Sidecar trust")
    eventually(lambda: "Trust this workspace?" in nvim.lua("return table.concat(vim.fn.getline(1, '$'))"))
    nvim.lua("vim.fn.chansend(vim.bo.channel, 'y\\n')")
    eventually(lambda: "awaitsTrust" not in home.json("status"))


def test_a_program_that_exits_at_start_is_quoted(bare):
    bare.lua("require('sidecar').setup({ cmd = ... })", [sys.executable, "-c", "import missing_module"])
    assert "No module named 'missing_module'" in bare.says("could not start")
