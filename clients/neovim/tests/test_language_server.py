from tests.home import eventually, write

OLD, NEW = "Staging deploys need the VPN on port 1194.\n", "Staging deploys need the VPN on port 443.\n"
LENSES = """
    local found = vim.lsp.codelens.get(vim.lsp.codelens.enable and { bufnr = 0 } or vim.fn.bufnr())
    return vim.tbl_map(function(each) return (each.lens or each).command end, found)
"""


def run_lens(nvim, name):
    command = eventually(lambda: next((each for each in nvim.lua(LENSES) if each["command"] == name), None))
    nvim.lua("local command = ...; require('sidecar.server').client().commands[command.command](command)", command)


def test_a_diagnostic_starts_at_its_column_after_cjk_text_and_an_emoji(home, start):
    before = "日本語 🎉 see "
    nvim = start()
    nvim.edit(home.write("memories/links.md", f"# Links\n\n{before}[[nowhere]] for the staging VPN.\n"))
    code = "return vim.tbl_filter(function(each) return each.lnum == 2 end, vim.diagnostic.get(0))"
    [found] = eventually(lambda: nvim.lua(code))
    assert f"{before}[[nowhere]]".encode()[found["col"] : found["end_col"]] in (b"[[nowhere]]", b"nowhere")


def test_a_proposal_from_another_process_gets_a_lens_that_opens_the_diff(home, start, propose):
    nvim = start()
    nvim.edit(home.write("memories/vpn.md", OLD))
    nvim.command("Sidecar review")
    nvim.says("No proposal is pending")
    propose("update", "memories/vpn", NEW)
    run_lens(nvim, "sidecar.showDiff")
    nvim.shows("/after", "443")


def test_accepting_over_unsaved_edits_is_refused(home, start, propose):
    note = home.write("memories/vpn.md", OLD)
    propose("update", "memories/vpn", NEW)
    nvim = start()
    nvim.edit(note)
    eventually(lambda: nvim.lua(LENSES))
    nvim.command("normal! A Really.")
    run_lens(nvim, "sidecar.accept")
    nvim.says("unsaved")
    assert note.read_text() == OLD


def test_a_source_file_gets_a_lens_that_opens_its_note(home, start):
    home.git("init")
    source = write(home.cwd / "deploy.py", "PORT = 1194\n")
    home.serve().call("knowledge/remember", text=OLD, name="vpn", sources=["deploy.py"])
    nvim = start()
    nvim.edit(source)
    run_lens(nvim, "sidecar.openNote")
    nvim.shows("vpn.md", "1194")


def test_after_a_restart_the_reject_lens_asks_for_a_reason(home, start, propose):
    nvim = start()
    nvim.edit(home.write("memories/vpn.md", OLD))
    nvim.command("Sidecar restart")
    propose("update", "memories/vpn", NEW)
    nvim.lua("vim.ui.input = function(_, answer) answer('Wrong port') end")
    run_lens(nvim, "sidecar.reject")
    nvim.says("Rejected main//memories/vpn")
    eventually(lambda: not nvim.lua(LENSES))
