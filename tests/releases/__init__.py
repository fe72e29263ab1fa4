"""For each release: what a user stored with it, and a client's conversation with it. Never edit an old one."""
