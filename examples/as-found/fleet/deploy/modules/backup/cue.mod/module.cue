module: "example.com/backup"
language: version: "v0.12.0"
