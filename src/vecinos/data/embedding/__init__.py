"""From free text and long vectors to a few coordinates."""
