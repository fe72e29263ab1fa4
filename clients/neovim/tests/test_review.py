import pytest

from tests.home import eventually

OLD, NEW = "Staging deploys need the VPN on port 1194.\n", "Staging deploys need the VPN on port 443.\n"


@pytest.fixture
def note(home):
    return home.write("memories/vpn.md", OLD)


@pytest.fixture
def nvim(note, start, propose):
    """Reviewing an update to a note that is open."""
    nvim = start()
    nvim.edit(note)
    propose("update", "memories/vpn", NEW, reason="The port moved")
    nvim.command("Sidecar review")
    nvim.shows("/heading", "The port moved")
    return nvim


def test_accepting_writes_what_the_diff_showed_and_reloads_the_buffer(nvim, note):
    assert (nvim.text("/before"), nvim.text("/after")) == (OLD.strip(), NEW.strip())
    assert nvim.lua("return vim.fn.diff_hlID(1, 1)") > 0
    nvim.press("a")
    nvim.shows("/heading", "That was the last")
    assert note.read_text() == NEW
    nvim.shows("vpn.md", "443")
    nvim.press("q")
    eventually(lambda: nvim.lua("return vim.fn.tabpagenr('$')") == 1)


def test_undo_reverts_an_accept(nvim, note):
    nvim.press("a")
    nvim.shows("/heading", "That was the last")
    nvim.press("u")
    nvim.says("Reverted")
    assert note.read_text() == OLD
    nvim.shows("/heading", "1 of 1")


def test_rejecting_records_the_reason_and_undo_reopens(nvim, home):
    nvim.press("r")
    nvim.answer("Wrong port<CR>")
    nvim.shows("/heading", "That was the last")
    [rejected] = home.json("proposal", "list", "--status", "rejected")["proposals"]
    assert rejected["review"]["reason"] == "Wrong port"
    nvim.press("u")
    nvim.shows("/heading", "1 of 1")
    assert len(home.json("proposal", "list")["proposals"]) == 1


def test_a_cancelled_reject_and_a_skip_decide_nothing(nvim, home):
    nvim.press("r")
    nvim.answer("<Esc>s")
    nvim.shows("/heading", "That was the last")
    assert len(home.json("proposal", "list")["proposals"]) == 1


def test_an_edit_shows_in_the_diff_and_is_written_only_on_accept(nvim, note):
    nvim.press("e")
    nvim.shows("/draft", "443")
    nvim.press(":s/443/8443/<CR>:wq<CR>")
    nvim.shows("/after", "8443")
    assert note.read_text() == OLD
    nvim.press("a")
    nvim.says("Accepted")
    assert note.read_text() == NEW.replace("443", "8443")


def test_a_held_key_accepts_one_proposal(nvim, propose, home):
    propose("create", "memories/dns", "Flush the resolver after a zone change.\n")
    nvim.command("Sidecar review")
    nvim.shows("/heading", "1 of 2")
    nvim.press("a")
    nvim.shows("/heading", "2 of 2")
    nvim.press("aaaa")
    nvim.says("one key at a time")
    assert len(home.json("proposal", "list")["proposals"]) == 1


@pytest.mark.parametrize("typed", ["als", "ha"])
def test_typing_in_the_diff_decides_nothing(nvim, note, typed):
    nvim.lua("vim.api.nvim_win_set_cursor(0, { 1, 5 })")
    nvim.press(typed)
    nvim.says("one key at a time")
    assert (note.read_text(), nvim.text("/heading")[:6]) == (OLD, "1 of 1")


def test_unsaved_edits_of_a_draft_are_neither_written_nor_lost(nvim, note):
    nvim.press("e")
    nvim.shows("/draft", "443")
    nvim.press("A Half a thought<Esc><C-w>pa")
    nvim.says("The draft has unsaved edits")
    assert (note.read_text(), "Half a thought" in nvim.text("/draft")) == (OLD, True)


def test_a_draft_that_another_process_has_changed_is_shown_and_not_written(nvim, note, home):
    home.run("proposal", "draft", "memories/vpn", "--content", "From elsewhere.\n")
    nvim.press("a")
    nvim.says("changed since it was shown")
    nvim.shows("/after", "From elsewhere.")
    assert note.read_text() == OLD


def test_an_undo_that_was_refused_is_tried_again_and_the_earlier_decision_stands(nvim, note, propose, home):
    propose("create", "memories/dns", "Flush the resolver after a zone change.\n")
    nvim.command("Sidecar review")
    nvim.shows("/heading", "1 of 2")
    nvim.decide("a")
    nvim.shows("/heading", "2 of 2")
    nvim.decide("a")
    nvim.shows("/heading", "That was the last")
    second = home.bundle / "memories/dns.md"
    nvim.command("tabnew")
    nvim.edit(second)
    nvim.command("call setline(1, 'Typed') | tabprevious")
    nvim.decide("u")
    nvim.says("unsaved")
    nvim.command("bwipeout! dns.md")
    nvim.decide("u")
    nvim.shows("/heading", "2 of 2")
    assert (note.read_text(), second.exists()) == (NEW, False)


def test_a_refusal_is_shown_with_its_hint(nvim, note):
    note.write_text("Changed by hand.\n")
    nvim.press("a")
    assert "sidecar proposal" in nvim.says("changed after")
    assert "1 of 1" in nvim.text("/heading")


def test_a_retirement_is_shown_as_one_and_accepting_archives_the_note(home, note, start, propose):
    home.write("memories/tunnel.md", NEW)
    propose("retire", "memories/vpn", successorRef="memories/tunnel", reason="It is out of date")
    nvim = start()
    nvim.command("Sidecar review")
    heading = nvim.shows("/heading", "retire main//memories/vpn")
    assert "verdict: " in heading
    assert "successor: main//memories/tunnel" in heading
    assert nvim.text("/after").startswith("Retired")
    nvim.press("e")
    nvim.says("no content to edit")
    nvim.press("a")
    nvim.says("Accepted")
    assert not note.exists()


def test_hidden_characters_are_spelled_out_and_modelines_are_not_run(start, propose):
    propose("create", "memories/odd", "a\u202eb\u200b\x1b[8m\U000e0041\r 日本 👩\u200d💻\nvim: set tabstop=13 :\n")
    nvim = start()
    nvim.command("Sidecar review")
    nvim.shows("/after", "a<U+202E>b<U+200B><U+001B>[8m<U+E0041><U+000D> 日本 👩\u200d💻")
    nvim.command("doautocmd BufEnter")
    assert nvim.lua("return vim.bo.tabstop") == 8
    nvim.press("e")
    nvim.shows("/draft", "tabstop")
    assert nvim.lua("return vim.bo.modeline") is False


def test_an_empty_queue_opens_nothing(start):
    nvim = start()
    nvim.command("Sidecar review")
    nvim.says("No proposal is pending")
    assert nvim.lua("return vim.fn.tabpagenr('$')") == 1


def test_a_saved_draft_is_there_after_a_restart_and_after_the_note_changes(nvim, note):
    nvim.press("e")
    nvim.shows("/draft", "443")
    nvim.press(":s/443/8443/<CR>:wq<CR>")
    nvim.shows("/after", "8443")
    nvim.press("q")
    eventually(lambda: nvim.lua("return vim.fn.tabpagenr('$')") == 1)
    nvim.command("Sidecar restart")
    nvim.command("Sidecar review")
    nvim.shows("/after", "8443")
    note.write_text("Changed by hand.\n")
    nvim.shows("/heading", "! stale")
    nvim.shows("/before", "Changed by hand.")
    nvim.press("a")
    nvim.says("Accepted")
    assert note.read_text() == NEW.replace("443", "8443")


def test_a_draft_gets_the_server_s_diagnostics(nvim):
    nvim.press("e")
    nvim.shows("/draft", "443")
    nvim.press("A [[nowhere]]<Esc>")
    eventually(lambda: "nowhere" in nvim.lua("return vim.inspect(vim.diagnostic.get(0))"))


def test_a_retirement_with_no_successor_names_the_links_that_it_breaks(home, note, start, propose):
    home.write("deploy.md", "See [[vpn]].\n")
    propose("retire", "memories/vpn", reason="It is gone")
    nvim = start()
    nvim.command("Sidecar review")
    nvim.shows("/heading", "breaks a link in: main//deploy")
