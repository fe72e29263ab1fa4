"""Remember a fact in a throwaway bundle, then see which prompts bring it back."""

import tempfile

from sidecar_client import Client, Refusal

FACT = "The staging database is only reachable through the WireGuard tunnel wg-staging."
PROMPTS = ["Why is the staging database not reachable without the WireGuard tunnel?", "Rename this variable."]

with tempfile.TemporaryDirectory() as folder:
    options = {"bundles": {"demo": {"path": folder}}, "defaultBundle": "demo", "defaultWriteTarget": "demo"}
    with Client(folder, options=options) as client:
        print("Remembered", client.knowledge_remember(text=FACT, name="staging-tunnel")["ref"])

        for prompt in PROMPTS:
            print(f"\n> {prompt}")
            print(client.context_inject(prompt=prompt, session_id=folder)["text"] or "(silence)")

        try:
            client.knowledge_show(ref="memories/nothing")
        except Refusal as refusal:
            print(f"\n{refusal.kind}: {refusal}")
