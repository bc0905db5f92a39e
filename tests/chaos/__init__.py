"""Kills workers and servers under load, and checks from outside that nothing was lost."""
