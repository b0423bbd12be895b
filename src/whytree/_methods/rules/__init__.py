"""Proved rules, and shorter ones that are estimated."""
