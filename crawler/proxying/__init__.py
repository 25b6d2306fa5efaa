"""The proxies that the user asks for: a list, Zyte, or those of the environment."""
