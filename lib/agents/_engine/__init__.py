"""The machinery behind the phases. Nothing outside `lib.agents` needs it."""
