"""Makes the connections that a project's own code opens act as the running plan may, whichever plan opened them."""
