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


def test_an_untrusted_project_says_so_and_is_trusted_in_a_terminal(home, start):
    write(home.cwd / "sidecar.toml", '[bundles.project]\npath = "kb"\n')
    nvim = start()
    nvim.command("Sidecar review")
    nvim.says(":Sidecar trust")
    nvim.command("Sidecar trust")
    eventually(lambda: "Trust this workspace?" in nvim.lua("return table.concat(vim.fn.getline(1, '$'))"))
    nvim.lua("vim.fn.chansend(vim.bo.channel, 'y\\n')")
    eventually(lambda: "awaitsTrust" not in home.json("status"))


def test_a_program_that_exits_at_start_is_quoted(bare):
    bare.lua("require('sidecar').setup({ cmd = ... })", [sys.executable, "-c", "import missing_module"])
    assert "No module named 'missing_module'" in bare.says("could not start")
