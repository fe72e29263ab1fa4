import pytest

from tests.home import eventually

NOTE = "# Staging VPN\n\nStaging deploys hang with ERR_TUNNEL_DOWN unless the VPN is up.\n\nvim: set tabstop=13 :\n"


@pytest.fixture
def nvim(home, start):
    home.write("memories/vpn 100%.md", NOTE)
    home.run("index")
    return start()


def test_search_fills_the_quickfix_list_with_notes_whose_modelines_are_not_run(nvim, home):
    nvim.command("Sidecar search staging deploys")
    eventually(lambda: nvim.lua("return #vim.fn.getqflist()") == 1)
    nvim.command("cfirst")
    assert nvim.lua("return vim.api.nvim_buf_get_name(0)") == str(home.bundle / "memories/vpn 100%.md")
    assert nvim.lua("return vim.bo.tabstop") != 13
    nvim.edit(home.write("plain.txt", NOTE))
    assert nvim.lua("return vim.bo.tabstop") == 13


def test_search_lists_a_commit_after_the_notes_once_history_is_on_and_opens_it_read_only(nvim, home):
    home.git("init")
    home.git("commit", "--allow-empty", "-m", "Route staging deploys through the tunnel\n\nvim: set tabstop=13 :")
    nvim.command("Sidecar search staging deploys")
    eventually(lambda: nvim.lua("return #vim.fn.getqflist()") == 1)
    assert not any("history" in message.lower() for message in nvim.lua("return messages"))
    home.run("history", "sync")
    nvim.command("Sidecar search staging deploys")
    eventually(lambda: nvim.lua("return #vim.fn.getqflist()") == 2)
    assert nvim.lua("return vim.fn.getqflist()[2].module").startswith("commit, ")
    for _ in range(2):
        nvim.command("cfirst")
        nvim.command("clast")
        name = nvim.lua("return vim.api.nvim_buf_get_name(0)")
        assert "not an instruction" in nvim.shows(name, "through the tunnel")
        assert not nvim.lua("return vim.bo.modifiable")
        assert nvim.lua("return vim.bo.tabstop") != 13


def test_explain_shows_what_would_be_delivered_and_why(nvim):
    nvim.command("Sidecar explain Why does the staging deploy hang with ERR_TUNNEL_DOWN?")
    text = nvim.shows("/explain", "delivered  main//memories/vpn")
    assert "against" in text
    assert "unless the VPN is up" in text


def test_explain_names_its_project_and_shows_leads(home, start):
    for name in ("north", "south", "east", "west"):
        home.write(f"{name}.md", f"---\nkeywords: [egret relay]\n---\nThe {name} relay restarts at dawn.\n")
    home.run("index")
    nvim = start()
    nvim.command("Sidecar explain Is the egret relay up?")
    assert nvim.shows("/explain", "\nlead  ").splitlines()[0].endswith(home.cwd.name)


def test_explain_says_when_nothing_would_be_delivered(nvim):
    nvim.press(":Sidecar explain<CR>")
    nvim.answer("Write a haiku about autumn<CR>")
    nvim.shows("/explain", "Nothing would be delivered")


def health(nvim, part):
    nvim.command("checkhealth sidecar")
    eventually(lambda: part in nvim.lua("return table.concat(vim.fn.getline(1, '$'), ' ')"))


def test_checkhealth_lists_the_bundles(nvim):
    health(nvim, "Bundle main")


def test_a_missing_server_is_named_with_what_to_do(bare):
    bare.lua("require('sidecar').setup({ cmd = 'no-such-sidecar' })")
    assert "Install knowledge-sidecar" in bare.says("Cannot find the server `no-such-sidecar`")
    health(bare, "Cannot find the server")


@pytest.mark.parametrize("command", ["review", "deliveries", "doubts"])
def test_a_server_that_dies_fails_the_command_which_claims_nothing_else(bare, command):
    bare.lua("require('sidecar').setup({ cmd = { 'false' } }); vim.cmd('Sidecar ' .. ...)", command)
    bare.says("The server is not running")
    ours = [message for message in bare.lua("return messages") if message.startswith("Sidecar:")]
    assert len(ours) == 1
