"""What becomes of an argument that a door does not know."""

from tests.test_mcp import VPN, connected


def test_a_result_with_warnings_names_an_unknown_key_and_the_nearest_known_one(home):
    server = home.serve()
    written = server.call("knowledge/remember", text=VPN, command=["make deploy"])
    assert written["warnings"] == ["The unknown argument `command` was ignored. Did you mean `commands`?"]
    assert "`zzz`" in server.call("sidecar/status", zzz=None)["warnings"][0]
    assert server.call("knowledge/show", ref=written["ref"], zzz=1)["ref"] == written["ref"]


def test_the_keys_that_any_call_may_have_are_known(home):
    server = home.serve()
    for common in ({"workDoneToken": "t"}, {"workspaceFolder": None}, {"bundle": None}):
        assert "unknown" not in str(server.call("knowledge/search", query="vpn", **common))


def test_a_flood_of_unknown_keys_gives_a_short_reply(home):
    flood = {f"key{number}" * 100: 1 for number in range(100)}
    warnings = home.serve().call("knowledge/search", query="vpn", **flood)["warnings"]
    assert "80 more unknown arguments were ignored." in warnings
    assert len(str(warnings)) < 4_000


def test_every_tool_names_an_unknown_argument_whether_it_works_or_fails(home):
    home.write("memories/vpn.md", VPN)
    with connected(home) as agent:
        assert "warnings" not in agent.call("show", ref="memories/vpn")
        shown = agent.call("show", ref="memories/vpn", zzz=1)
        assert (shown["content"], shown["warnings"]) == (VPN, ["The unknown argument `zzz` was ignored."])
        assert "Did you mean `guard`?" in agent.call("propose", content="Use pnpm.", gaurd="deny")["warnings"][0]
        assert "`zzz`" in agent.call("cues", zzz=1)["warnings"][0]
        for tool in ("search", "show", "history_search", "history_show", "propose", "learn", "feedback"):
            assert "`zzz`" in agent.refusal(tool, zzz=1)


def test_detail_may_be_followed_by_a_level_or_by_an_id(home):
    id = home.json("proposal", "create", "create", "vpn", "--content", VPN)["id"]
    listed = home.json("proposal", "list", "--detail")
    assert home.json("proposal", "list", "--detail", "normal") == listed
    for words in ([id, "--detail", "full"], ["--detail", id], ["--detail=full", id], ["--detail", "normal", id]):
        assert home.json("proposal", "show", *words)["diff"] == listed["proposals"][0]["diff"]
