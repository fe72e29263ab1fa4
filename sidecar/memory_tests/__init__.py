"""Tests for memory: cases that say which notes a prompt or a tool call must be given, and running them."""
