"""Tagwarden keeps modules and plugins up to date without letting them gain permissions unnoticed."""
