"""Place recognition: describe, search, verify, decide."""
