"""The command line: one file per group. Heavy imports happen inside commands, so that help is quick."""
