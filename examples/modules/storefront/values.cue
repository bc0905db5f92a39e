package main

// An instance's values take the place of this file.
values: {}
