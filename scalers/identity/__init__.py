"""Identities that a TriggerAuthentication can give a trigger, and the short-lived tokens that prove them."""
